/* Starts and awaits child processes without changing anything in the host. */
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCRATCH_PATTERN "tilewright-scratch-XXXXXX"

static int redirect(posix_spawn_file_actions_t *actions, int from, int to)
{
    return from < 0 ? posix_spawn_file_actions_addopen(actions, to, "/dev/null", O_RDWR, 0)
                    : posix_spawn_file_actions_adddup2(actions, from, to);
}

int tw_process_start(const tw_command *command, pid_t *child)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (command->own_group ? POSIX_SPAWN_SETPGROUP : 0));

    /* In this order, it works even if the host had closed its own standard streams. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause = command->input < 0 ? 0 : redirect(&actions, command->input, STDIN_FILENO);
    cause = cause ? cause : redirect(&actions, command->output, STDOUT_FILENO);
    cause = cause ? cause : redirect(&actions, STDOUT_FILENO, STDERR_FILENO);
    if (!cause && command->input < 0)
        cause = redirect(&actions, -1, STDIN_FILENO);
    if (!cause)
        cause = posix_spawn(child, command->arguments[0], &actions, &attributes,
                            (char *const *)command->arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

int tw_process_wait(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

void tw_process_describe(int status, char words[64])
{
    if (WIFSIGNALED(status))
        snprintf(words, 64, "was ended by a signal (%s)", strsignal(WTERMSIG(status)));
    else if (status)
        snprintf(words, 64, "failed with exit status %d", WEXITSTATUS(status));
    else
        snprintf(words, 64, "ended without a result");
}

tw_status tw_scratch_folder_create(char folder[PATH_MAX], tw_error *err)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    errno = ENAMETOOLONG;
    if (tw_path_join(folder, parent, SCRATCH_PATTERN) && mkdtemp(folder))
        return TW_OK;
    return tw_error_set(err, TW_ERR_IO,
                        "cannot make a temporary folder in %s: %s; set TMPDIR to another folder",
                        parent, strerror(errno));
}

bool tw_scratch_folder_is_named(const char *folder)
{
    const char *name = strrchr(folder, '/');
    return name && strncmp(name + 1, SCRATCH_PATTERN, strcspn(SCRATCH_PATTERN, "X")) == 0;
}

static int remove_one(const char *path, const struct stat *facts, int type, struct FTW *place)
{
    (void)facts, (void)type, (void)place;
    remove(path);
    return 0;
}

void tw_scratch_folder_destroy(const char *folder)
{
    nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}
