/* Loads kernels from the cache or the compiler.
 *
 * The code is always mapped from a copy in memory. So the bytes that were checked are the bytes
 * that run, a `noexec` mount is no obstacle, and another machine may replace the entry on NFS. */
#include "codegen/binary.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "codegen/cache.h"
#include "codegen/cpu/compiler.h"

/* An entry is the shared object, then the hash of its compiler's identity, then its own name. For a
 * GPU it is the cubin, then its tw_resources, then the name. */
#define COMPILER_LABEL "\ncompiler "
#define NAME_LABEL "\nname "

/* The loader takes two objects with one path for the same, and descriptor numbers are reused. So
 * the path spells the object's hash, a bit at a time, in steps that lead nowhere. */
static void path_of(int file, const tw_text *object, tw_text *path)
{
    char descriptors[PATH_MAX]; /* by process number, which a debugger can follow too */
    tw_text_add(path, realpath("/proc/self/fd", descriptors) ? descriptors : "/proc/self/fd");
    tw_hash hash = tw_hash_bytes(object->data, object->length);
    hash.text[16] = '\0';
    uint64_t bits = strtoull(hash.text, NULL, 16);
    for (int bit = 0; bit < 64; bit++)
        tw_text_add(path, bits >> bit & 1 ? "/." : "/");
    tw_text_format(path, "/%d", file);
}

static tw_status map(const tw_text *object, tw_binary **binary, tw_error *err)
{
    int file = memfd_create("tilewright-kernel", MFD_CLOEXEC);
    tw_text path = {0};
    const char *cause = NULL;
    if (file < 0 || write(file, object->data, object->length) != (ssize_t)object->length) {
        cause = strerror(errno);
    } else {
        path_of(file, object, &path);
        *binary = path.failed ? NULL : dlopen(path.data, RTLD_NOW | RTLD_LOCAL);
        if (!*binary)
            cause = path.failed ? "out of memory" : dlerror();
    }
    if (cause && path.length && strncmp(cause, path.data, path.length) == 0)
        cause += path.length + strspn(cause + path.length, ": ");
    if (file >= 0)
        close(file);
    tw_text_release(&path);
    if (!cause)
        return TW_OK;
    return tw_error_set(
        err, TW_ERR_COMPILER,
        "cannot load what the C compiler made: %s; TILEWRIGHT_CC chooses the compiler", cause);
}

/* `key` says how the source is compiled, and is released. */
static tw_status name_entry(tw_text *key, const char *source, tw_hash *name, tw_error *err)
{
    tw_text_add(key, tw_hash_bytes(source, strlen(source)).text);
    *name = tw_hash_bytes(tw_text_string(key), key->length);
    tw_status status = tw_text_status(key, err);
    tw_text_release(key);
    return status;
}

static tw_status name_binary(const char *source, const tw_target *target,
                             const tw_compiler *compiler, tw_hash *name, tw_error *err)
{
    struct utsname system = {0};
    uname(&system);
    tw_text key = {0};
    tw_compiler_flags(compiler, target, &key);
    /* The user's options may ask for instructions that only this model has. */
    tw_text_format(&key, "\n%s %s %s\n", system.machine, target->name,
                   *compiler->options ? target->machine : "");
    return name_entry(&key, source, name, err);
}

/* Without a `compiler`, only the part that names the entry. */
static void add_trailer(tw_text *text, const tw_compiler *compiler, const tw_hash *name)
{
    if (compiler)
        tw_text_format(text, COMPILER_LABEL "%s",
                       tw_hash_bytes(compiler->identity, strlen(compiler->identity)).text);
    tw_text_format(text, NAME_LABEL "%s\n", name->text);
}

/* Fills the empty `entry`, which the caller releases, and returns how many bytes come before its
 * trailer, or 0. If there is no `compiler` to make another, any compiler's binary will do. */
static size_t read_entry(const tw_hash *name, const tw_compiler *compiler, tw_text *entry)
{
    tw_text trailer = {0};
    add_trailer(&trailer, compiler, name);
    bool found =
        !trailer.failed && tw_cache_read(TW_CACHE_BINARY, name, entry) &&
        entry->length > trailer.length &&
        memcmp(entry->data + entry->length - trailer.length, trailer.data, trailer.length) == 0;
    size_t length = found ? entry->length - trailer.length : 0;
    tw_text_release(&trailer);
    return length;
}

/* Failing costs only time. */
static void write_entry(const tw_hash *name, const tw_compiler *compiler, tw_text *entry)
{
    add_trailer(entry, compiler, name);
    tw_cache_write(TW_CACHE_BINARY, name, entry, NULL);
}

static bool load_cached(const tw_hash *name, const tw_compiler *compiler, tw_binary **binary)
{
    tw_text entry = {0};
    bool loaded = read_entry(name, compiler, &entry) && map(&entry, binary, NULL) == TW_OK;
    tw_text_release(&entry);
    return loaded;
}

tw_status tw_binary_load(const char *source, const tw_target *target, bool keep, tw_binary **binary,
                         tw_error *err)
{
    *binary = NULL;
    if (!target->runs_here)
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "this processor cannot run code for the target %s", target->name);
    tw_compiler compiler;
    tw_error missing;
    bool has_compiler = tw_compiler_find(&compiler, &missing) == TW_OK;
    tw_hash name;
    TW_TRY(name_binary(source, target, &compiler, &name, err));
    if (load_cached(&name, has_compiler ? &compiler : NULL, binary))
        return TW_OK;
    if (!has_compiler)
        return tw_error_set(err, missing.status, "%s", missing.message);

    tw_text object = {0};
    tw_status status = tw_compiler_run(&compiler, source, target, &object, err);
    if (status == TW_OK)
        status = map(&object, binary, err);
    if (status == TW_OK && keep)
        write_entry(&name, &compiler, &object);
    tw_text_release(&object);
    return status;
}

/* A tw_binary is the loader's own handle. */
void tw_binary_destroy(tw_binary *binary)
{
    if (binary)
        dlclose(binary);
}

void *tw_binary_symbol(const tw_binary *binary, const char *name)
{
    return dlsym((void *)binary, name);
}

/* Any version of NVRTC will do, since asking which is installed would load it. The model keeps
 * apart machines that share a cache, but may not share a driver. */
static tw_status name_cubin(const char *source, const tw_target *target, tw_hash *name,
                            tw_error *err)
{
    tw_text key = {0};
    for (const char *const *flag = target->flags; *flag; flag++)
        tw_text_format(&key, "%s ", *flag);
    tw_text_format(&key, "\ncubin %d %s\n", target->gpu.architecture, target->machine);
    return name_entry(&key, source, name, err);
}

void tw_cubin_pack(const tw_text *cubin, const tw_resources *resources, tw_text *image)
{
    tw_text_append(image, cubin->data, cubin->length);
    tw_text_append(image, (const char *)resources, sizeof *resources);
}

static bool unpack(const char *image, size_t length, tw_text *cubin, tw_resources *resources)
{
    if (length <= sizeof *resources)
        return false;
    tw_text_append(cubin, image, length - sizeof *resources);
    memcpy(resources, image + length - sizeof *resources, sizeof *resources);
    return true;
}

static bool read_cubin(const tw_hash *name, tw_text *cubin, tw_resources *resources)
{
    tw_text entry = {0};
    size_t length = read_entry(name, NULL, &entry);
    bool found = unpack(entry.data, length, cubin, resources);
    tw_text_release(&entry);
    return found;
}

static void write_cubin(const tw_hash *name, const tw_text *cubin, const tw_resources *resources)
{
    tw_text entry = {0};
    tw_cubin_pack(cubin, resources, &entry);
    write_entry(name, NULL, &entry);
    tw_text_release(&entry);
}

tw_status tw_binary_cubin(const char *source, const tw_target *target, bool keep, tw_text *cubin,
                          tw_resources *resources, tw_error *err)
{
    tw_hash name;
    tw_resources unwanted;
    resources = resources ? resources : &unwanted;
    TW_TRY(name_cubin(source, target, &name, err));
    if (read_cubin(&name, cubin, resources))
        return tw_text_status(cubin, err);
    TW_TRY(tw_nvrtc_compile(source, target, cubin, resources, err));
    if (keep)
        write_cubin(&name, cubin, resources);
    return TW_OK;
}

tw_status tw_binary_adopt(const char *source, const tw_target *target, bool keep,
                          const tw_text *image, tw_text *cubin, tw_resources *resources,
                          tw_error *err)
{
    tw_hash name;
    TW_TRY(name_cubin(source, target, &name, err));
    if (!unpack(image->data, image->length, cubin, resources))
        return tw_error_set(err, TW_ERR_COMPILER, "a kernel's image of %zu bytes holds no code",
                            image->length);
    TW_TRY(tw_text_status(cubin, err));
    if (keep)
        write_cubin(&name, cubin, resources);
    return TW_OK;
}
