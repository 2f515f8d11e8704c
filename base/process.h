/* Child processes, started without a shell, and private folders for their files. */
#ifndef TW_BASE_PROCESS_H
#define TW_BASE_PROCESS_H

#include "base/file.h"

typedef struct {
    const char *const *arguments; /* the program's path comes first, and NULL last */
    int input;                    /* becomes its standard input; -1 for none */
    int output;                   /* becomes its standard output and error; -1 for none */
    bool own_group;               /* it leads a process group, which can be killed as one */
} tw_command;

/* The child gets default signal handling, whatever the host's. Returns 0 or an errno value. */
int tw_process_start(const tw_command *command, pid_t *child);

/* Waits for the child to end, and returns its status as waitpid gives it. A host that ignores
 * SIGCHLD or reaps every child takes the status away, and then it is 0. */
int tw_process_wait(pid_t child);

/* Words that finish "the program ...", for such a status. */
void tw_process_describe(int status, char words[64]);

/* Makes a folder under TMPDIR that only this user can enter. */
tw_status tw_scratch_folder_create(char folder[PATH_MAX], tw_error *err);

/* Whether the path's last part is such a folder's. */
bool tw_scratch_folder_is_named(const char *folder);

/* Removes it and all that is in it. */
void tw_scratch_folder_destroy(const char *folder);

#endif
