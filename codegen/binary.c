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
#include "codegen/compiler.h"

/* An entry is the shared object, then the hash of its compiler's identity, then its own name. */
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
    tw_text_add(&key, tw_hash_bytes(source, strlen(source)).text);
    *name = tw_hash_bytes(tw_text_string(&key), key.length);
    tw_status status = tw_text_status(&key, err);
    tw_text_release(&key);
    return status;
}

/* Without a `compiler`, only the part that names the entry. */
static void add_trailer(tw_text *text, const tw_compiler *compiler, const tw_hash *name)
{
    if (compiler)
        tw_text_format(text, COMPILER_LABEL "%s",
                       tw_hash_bytes(compiler->identity, strlen(compiler->identity)).text);
    tw_text_format(text, NAME_LABEL "%s\n", name->text);
}

/* If there is no `compiler` to make another, any compiler's binary will do. */
static bool load_cached(const tw_hash *name, const tw_compiler *compiler, tw_binary **binary)
{
    tw_text entry = {0}, trailer = {0};
    add_trailer(&trailer, compiler, name);
    bool loaded =
        !trailer.failed && tw_cache_read(TW_CACHE_BINARY, name, &entry) &&
        entry.length > trailer.length &&
        memcmp(entry.data + entry.length - trailer.length, trailer.data, trailer.length) == 0 &&
        map(&entry, binary, NULL) == TW_OK;
    tw_text_release(&entry);
    tw_text_release(&trailer);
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
    if (status == TW_OK && keep) {
        add_trailer(&object, &compiler, &name);
        tw_cache_write(TW_CACHE_BINARY, &name, &object, NULL); /* failing costs only time */
    }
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
