/* Reads files, and replaces them in one step. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static tw_status fail(tw_error *err, const char *action, const char *path, int cause)
{
    return tw_error_set(err, TW_ERR_IO, "cannot %s %s: %s", action, path, strerror(cause));
}

tw_status tw_draft_open(tw_draft *draft, const char *path, mode_t mode, tw_error *err)
{
    draft->stream = NULL;
    draft->path = path;

    /* Random, since process numbers repeat across the machines that share a folder. */
    uint64_t tag;
    if (getentropy(&tag, sizeof tag) != 0)
        return fail(err, "write", path, errno);
    const char *slash = strrchr(path, '/');
    if (snprintf(draft->temporary, PATH_MAX, "%.*s" TW_DRAFT_PREFIX "%016" PRIx64,
                 slash ? (int)(slash + 1 - path) : 0, path, tag) >= PATH_MAX)
        return fail(err, "write", path, ENAMETOOLONG);

    int file = open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return fail(err, "write", path, errno);
    draft->stream = fdopen(file, "wb");
    if (draft->stream)
        return TW_OK;
    close(file);
    unlink(draft->temporary);
    return fail(err, "write", path, ENOMEM);
}

tw_status tw_draft_publish(tw_draft *draft, tw_error *err)
{
    bool written = !ferror(draft->stream);
    written = fclose(draft->stream) == 0 && written;
    draft->stream = NULL;
    if (written && rename(draft->temporary, draft->path) == 0)
        return TW_OK;
    int cause = errno ? errno : EIO;
    unlink(draft->temporary);
    return fail(err, "write", draft->path, cause);
}

void tw_draft_discard(tw_draft *draft)
{
    if (!draft->stream)
        return;
    fclose(draft->stream);
    draft->stream = NULL;
    unlink(draft->temporary);
}

tw_status tw_file_write(const char *path, const void *bytes, size_t size, mode_t mode,
                        tw_error *err)
{
    tw_draft draft;
    TW_TRY(tw_draft_open(&draft, path, mode, err));
    fwrite(bytes, 1, size, draft.stream);
    return tw_draft_publish(&draft, err);
}

tw_status tw_file_read_open(int file, const char *name, size_t limit, tw_text *text, tw_error *err)
{
    char block[16384];
    for (size_t total = 0; !text->failed;) {
        ssize_t got = read(file, block, sizeof block);
        if (got == 0)
            break;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail(err, "read", name, errno);
        total += (size_t)got;
        if (total > limit)
            return tw_error_set(err, TW_ERR_IO, "%s is longer than the limit of %zu bytes", name,
                                limit);
        tw_text_append(text, block, (size_t)got);
    }
    return tw_text_status(text, err);
}

tw_status tw_file_read(const char *path, size_t limit, tw_text *text, tw_error *err)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail(err, "read", path, errno);
    tw_status status = tw_file_read_open(file, path, limit, text, err);
    close(file);
    return status;
}

tw_status tw_folder_make(const char *path, mode_t mode, tw_error *err)
{
    char prefix[PATH_MAX];
    int length = snprintf(prefix, sizeof prefix, "%s", path);
    if (length == 0 || length >= PATH_MAX)
        return fail(err, "make the folder", path, length ? ENAMETOOLONG : ENOENT);
    for (int end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        prefix[end] = '\0';
        int cause = mkdir(prefix, mode) == 0 ? 0 : errno;
        struct stat facts;
        if (cause && (stat(prefix, &facts) != 0 || !S_ISDIR(facts.st_mode)))
            return fail(err, "make the folder", prefix, cause == EEXIST ? ENOTDIR : cause);
        prefix[end] = path[end];
    }
    return TW_OK;
}

bool tw_path_join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}
