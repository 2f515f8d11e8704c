/* Reads and writes NumPy's .npy files: a magic string, a version, the length of a header that is a
 * Python dictionary, then the elements. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/numbers.h"
#include "runtime/layout/permutation.h"

enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 65535, HEADER_ALIGNMENT = 64 };
static const char magic[] = "\x93NUMPY";
static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

typedef struct {
    const char *code; /* NumPy's, without the byte order */
    int size;
    tw_type type; /* wider than `size` if the language has no such type */
} encoding;

/* Writing takes the first row of a type. */
static const encoding encodings[] = {
    {"f4", 4, TW_F32}, {"f8", 8, TW_F64}, {"c8", 8, TW_C64}, {"c16", 16, TW_C128}, {"u1", 1, TW_U8},
    {"i4", 4, TW_I32}, {"u4", 4, TW_U32}, {"i8", 8, TW_I64}, {"u8", 8, TW_U64},    {"b1", 1, TW_U8},
    {"i1", 1, TW_I32}, {"i2", 2, TW_I32}, {"u2", 2, TW_I32}, {"f2", 2, TW_F32},
};

typedef struct {
    const char *path;
    FILE *file;
    const char *at; /* in the header */
    const encoding *stored;
    bool swapped, has_order, has_shape;
    tw_array shape;
} reader;

static tw_status malformed(const reader *in, tw_error *err)
{
    return tw_error_set(err, TW_ERR_ARGUMENT, "%s: the .npy header is malformed", in->path);
}

static bool accept(reader *in, const char *token)
{
    in->at += strspn(in->at, " \t\r\n");
    if (strncmp(in->at, token, strlen(token)) != 0)
        return false;
    in->at += strlen(token);
    return true;
}

static bool accept_string(reader *in, char *string, size_t capacity)
{
    if (!accept(in, "'") && !accept(in, "\""))
        return false;
    const char *end = strchr(in->at, in->at[-1]);
    if (!end)
        return false;
    snprintf(string, capacity, "%.*s", (int)(end - in->at), in->at);
    in->at = end + 1;
    return true;
}

static tw_status read_type(reader *in, tw_error *err)
{
    char descr[32];
    if (accept(in, "["))
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "%s holds a structured array; save each field as its own file",
                            in->path);
    if (!accept_string(in, descr, sizeof descr) || !descr[0])
        return malformed(in, err);
    const char *code = descr + (strchr("<>|=", descr[0]) != NULL);
    in->swapped = strchr("<>", descr[0]) && descr[0] != native_order;
    for (int k = 0; k < TW_COUNT(encodings); k++) {
        if (strcmp(code, encodings[k].code) == 0) {
            in->stored = &encodings[k];
            return TW_OK;
        }
    }
    if (code[0] == 'O')
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s holds Python objects, not numbers", in->path);
    return tw_error_set(err, TW_ERR_ARGUMENT, "%s has the unsupported element type '%s'", in->path,
                        descr);
}

static tw_status read_shape(reader *in, tw_error *err)
{
    if (!accept(in, "("))
        return malformed(in, err);
    for (in->shape.rank = 0; !accept(in, ")"); accept(in, ",")) {
        if (*in->at < '0' || *in->at > '9')
            return malformed(in, err);
        if (in->shape.rank == TW_MAX_RANK)
            return tw_error_set(err, TW_ERR_ARGUMENT, "%s has more axes than the limit of %d",
                                in->path, TW_MAX_RANK);
        char *end;
        in->shape.extents[in->shape.rank++] = strtoll(in->at, &end, 10);
        in->at = end + (*end == 'L'); /* as Python 2 wrote them */
    }
    in->has_shape = true;
    return TW_OK;
}

static tw_status read_entry(reader *in, tw_error *err)
{
    char key[32];
    if (!accept_string(in, key, sizeof key) || !accept(in, ":"))
        return malformed(in, err);
    if (strcmp(key, "descr") == 0)
        return read_type(in, err);
    if (strcmp(key, "shape") == 0)
        return read_shape(in, err);
    in->shape.column_major = accept(in, "True");
    in->has_order = in->shape.column_major || accept(in, "False");
    return strcmp(key, "fortran_order") == 0 && in->has_order ? TW_OK : malformed(in, err);
}

static tw_status read_dictionary(reader *in, const char *header, tw_error *err)
{
    in->at = header;
    if (!accept(in, "{"))
        return malformed(in, err);
    for (; !accept(in, "}"); accept(in, ","))
        TW_TRY(read_entry(in, err));
    if (!in->stored || !in->has_order || !in->has_shape)
        return malformed(in, err);
    in->shape.type = in->stored->type;
    return tw_array_describe(&in->shape, in->path, in->shape.extents, NULL, err);
}

static tw_status truncated(const reader *in, const char *part, size_t found, size_t needed,
                           tw_error *err)
{
    if (ferror(in->file))
        return tw_error_set(err, TW_ERR_IO, "cannot read %s: %s", in->path, strerror(errno));
    return tw_error_set(err, TW_ERR_ARGUMENT, "%s is truncated: its %s has %zu of %zu bytes",
                        in->path, part, found, needed);
}

static tw_status read_bytes(const reader *in, const char *part, void *bytes, size_t size,
                            tw_error *err)
{
    size_t found = fread(bytes, 1, size, in->file);
    return found == size ? TW_OK : truncated(in, part, found, size, err);
}

static tw_status read_header_length(const reader *in, size_t *length, tw_error *err)
{
    unsigned char start[MAGIC_BYTES + 2];
    size_t found = fread(start, 1, sizeof start, in->file);
    if (memcmp(start, magic, found < MAGIC_BYTES ? found : MAGIC_BYTES) != 0)
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s is not a .npy file%s", in->path,
                            start[0] == 'P' ? "; if it is a .npz archive, unzip it first" : "");
    if (found < sizeof start)
        return truncated(in, "header", found, sizeof start, err);
    int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s has .npy version %d; only 1 to 3 are known",
                            in->path, version);
    unsigned char digits[4] = {0};
    TW_TRY(read_bytes(in, "header", digits, version == 1 ? 2 : 4, err));
    *length = digits[0] | digits[1] << 8 | digits[2] << 16 | (size_t)digits[3] << 24;
    if (*length > MAX_HEADER_BYTES)
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s has a header of %zu bytes; the limit is %d",
                            in->path, *length, MAX_HEADER_BYTES);
    return TW_OK;
}

static tw_status read_header(reader *in, tw_error *err)
{
    size_t length = 0;
    TW_TRY(read_header_length(in, &length, err));
    char *header = calloc(length + 1, 1);
    if (!header)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    tw_status status = read_bytes(in, "header", header, length, err);
    if (status == TW_OK)
        status = read_dictionary(in, header, err);
    free(header);
    return status;
}

static void swap_bytes(unsigned char *bytes, size_t total, size_t word)
{
    for (unsigned char *at = bytes; at < bytes + total; at += word) {
        for (size_t k = 0; k < word / 2; k++) {
            unsigned char low = at[k];
            at[k] = at[word - 1 - k];
            at[word - 1 - k] = low;
        }
    }
}

static double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

/* Backwards, so that each element is read before a wider one covers it. */
static void widen(const encoding *stored, tw_array *array)
{
    unsigned char *bytes = array->data;
    for (int64_t k = tw_array_count(array) - 1; k >= 0; k--) {
        uint16_t bits = bytes[k];
        if (stored->size == 2)
            memcpy(&bits, bytes + 2 * k, 2);
        tw_value value = {.type = array->type, .integer = bits};
        if (stored->code[0] == 'f')
            value = (tw_value){.type = array->type, .real = half_value(bits)};
        else if (stored->code[0] == 'i' && bits >> (8 * stored->size - 1))
            value.integer -= 1 << 8 * stored->size;
        tw_value_store(value, bytes + k * tw_types[array->type].size);
    }
}

static tw_status read_array(reader *in, tw_array **array, tw_error *err)
{
    TW_TRY(read_header(in, err));
    size_t size = (size_t)in->stored->size;
    size_t bytes = (size_t)tw_array_count(&in->shape) * size;

    /* Before allocating what a damaged header may ask for. */
    struct stat facts;
    if (fstat(fileno(in->file), &facts) == 0 && S_ISREG(facts.st_mode)) {
        size_t left = (size_t)(facts.st_size - ftello(in->file));
        if (left < bytes)
            return truncated(in, "data", left, bytes, err);
    }
    TW_TRY(tw_array_create(&in->shape, in->path, array, err));
    TW_TRY(read_bytes(in, "data", (*array)->data, bytes, err));
    if (in->swapped)
        swap_bytes((*array)->data, bytes, tw_type_is_complex(in->shape.type) ? size / 2 : size);
    if (size < tw_type_size(in->shape.type))
        widen(in->stored, *array);
    return TW_OK;
}

tw_status tw_array_load(const char *path, tw_array **array, tw_error *err)
{
    *array = NULL;
    if (!path)
        return tw_error_set(err, TW_ERR_ARGUMENT, "the file's path is NULL");
    reader in = {.path = path, .file = fopen(path, "rbe")};
    if (!in.file)
        return tw_error_set(err, TW_ERR_IO, "cannot read %s: %s", path, strerror(errno));
    tw_status status = read_array(&in, array, err);
    fclose(in.file);
    if (status != TW_OK) {
        tw_array_destroy(*array);
        *array = NULL;
    }
    return status;
}

static void write_header(const tw_array *array, FILE *file)
{
    const encoding *stored = encodings;
    while (stored->type != array->type)
        stored++;
    char header[128 + TW_MAX_RANK * 24];
    int length =
        snprintf(header, sizeof header, "{'descr': '%c%s', 'fortran_order': %s, 'shape': (",
                 stored->size == 1 ? '|' : native_order, stored->code,
                 array->column_major ? "True" : "False");
    for (int axis = 0; axis < array->rank; axis++)
        length += snprintf(header + length, sizeof header - (size_t)length, "%" PRId64 ", ",
                           array->extents[axis]);
    int start = MAGIC_BYTES + 4;
    int padded = (int)tw_round_up(start + length + 3, HEADER_ALIGNMENT) - start;
    fprintf(file, "%s%c%c%c%c%s%-*s\n", magic, 1, 0, padded & 255, padded >> 8, header,
            padded - length - 1, ")}");
}

tw_status tw_array_save(const tw_array *array, const char *path, tw_error *err)
{
    if (!array || !path)
        return tw_error_set(err, TW_ERR_ARGUMENT, "the array to save, or its path, is NULL");
    TW_TRY(tw_residence_fetch(array->residence, TW_READS, err));
    if (tw_array_is_arranged(array)) {
        tw_array *dense;
        TW_TRY(tw_array_copy_densely(array, path, &dense, err));
        tw_status status = tw_array_save(dense, path, err);
        tw_array_destroy(dense);
        return status;
    }
    tw_draft draft;
    TW_TRY(tw_draft_open(&draft, path, 0666, err));
    write_header(array, draft.stream);
    if (tw_array_count(array) > 0)
        fwrite(array->data, tw_type_size(array->type), (size_t)tw_array_count(array), draft.stream);
    return tw_draft_publish(&draft, err);
}
