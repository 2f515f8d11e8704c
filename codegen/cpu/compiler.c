/* Finds the C compiler and runs it. */
#include "codegen/cpu/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/process.h"

enum { MAX_ARGUMENTS = 256, MAX_OBJECT_BYTES = 1 << 28, MAX_MESSAGE_BYTES = 1 << 16 };

/* For every kernel. They follow the user's options, so they win. */
static const char *const kernel_flags[] = {
    "-O2",
    "-fno-fast-math",
    "-ffp-contract=off", /* the generator places fused multiply-adds itself */
    "-fno-math-errno",
    "-fwrapv",
    "-fno-tree-vectorize", /* the source is vectors already */
    "-fno-tree-slp-vectorize",
    "-fno-stack-protector",
    "-fPIC",
    "-shared",
    "-pipe",
    "-nostdlib", /* much of the link's time; the host already has the C library */
};

static const char *const libraries[] = {"-lm", "-lgcc"};

static bool is_program(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && access(path, X_OK) == 0;
}

/* Looks for the first `length` bytes of `name` as a shell would. */
static bool locate(const char *name, int length, char path[PATH_MAX])
{
    if (memchr(name, '/', (size_t)length))
        return snprintf(path, PATH_MAX, "%.*s", length, name) < PATH_MAX && is_program(path);
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/usr/bin:/bin"; *folders; folders += *folders == ':') {
        int size = (int)strcspn(folders, ":");
        if (size && snprintf(path, PATH_MAX, "%.*s/%.*s", size, folders, length, name) < PATH_MAX &&
            is_program(path))
            return true;
        folders += size;
    }
    return false;
}

static void identify(tw_compiler *compiler)
{
    char real[PATH_MAX];
    const char *path = realpath(compiler->path, real) ? real : compiler->path;
    struct stat facts = {0};
    stat(path, &facts);
    snprintf(compiler->identity, sizeof compiler->identity, "%s %lld %lld", path,
             (long long)facts.st_size, (long long)facts.st_mtime);
}

tw_status tw_compiler_find(tw_compiler *compiler, tw_error *err)
{
    const char *setting = getenv("TILEWRIGHT_CC");
    setting = setting ? setting + strspn(setting, " ") : "";
    const char *command = *setting ? setting : "cc";

    /* A space may be part of the path, so the longest run of words that is a program wins. */
    for (int end = (int)strlen(command); end > 0; end--) {
        if (command[end] != ' ' && command[end] != '\0')
            continue;
        compiler->options = command + end + strspn(command + end, " ");
        if (locate(command, end, compiler->path)) {
            identify(compiler);
            return TW_OK;
        }
    }
    if (*setting)
        return tw_error_set(err, TW_ERR_COMPILER,
                            "cannot find the C compiler '%s', which TILEWRIGHT_CC names", setting);
    return tw_error_set(err, TW_ERR_COMPILER,
                        "cannot find the C compiler 'cc' on PATH; install gcc or clang, or set "
                        "TILEWRIGHT_CC to one");
}

static void add_words(tw_text *text, const char *const *words, int count)
{
    for (int i = 0; i < count && words[i]; i++)
        tw_text_format(text, "%s%s", text->length ? " " : "", words[i]);
}

void tw_compiler_flags(const tw_compiler *compiler, const tw_target *target, tw_text *flags)
{
    tw_text_add(flags, compiler->options);
    add_words(flags, kernel_flags, TW_COUNT(kernel_flags));
    add_words(flags, target->flags, INT_MAX);
}

/* One run of the compiler, in a folder of its own. */
typedef struct {
    const char *arguments[MAX_ARGUMENTS + 1];
    int count; /* may pass MAX_ARGUMENTS, which `execute` refuses */
    char folder[PATH_MAX], input[PATH_MAX], output[PATH_MAX];
    tw_text words;    /* the arguments point into it */
    tw_text messages; /* what it printed */
    int ending;       /* as from tw_process_wait */
} invocation;

static void add_argument(invocation *run, const char *argument)
{
    if (run->count < MAX_ARGUMENTS)
        run->arguments[run->count] = argument;
    run->count++;
}

/* Starts the arguments with the program and the words. */
static tw_status begin(invocation *run, const tw_compiler *compiler, tw_error *err)
{
    TW_TRY(tw_text_status(&run->words, err));
    add_argument(run, compiler->path);
    char *rest = run->words.data;
    for (char *word; (word = strsep(&rest, " "));)
        if (*word)
            add_argument(run, word);
    return tw_scratch_folder_create(run->folder, err);
}

static tw_status execute(invocation *run, tw_error *err)
{
    if (run->count > MAX_ARGUMENTS)
        return tw_error_set(err, TW_ERR_COMPILER, "TILEWRIGHT_CC has too many options");
    char log[PATH_MAX];
    tw_path_join(log, run->folder, "messages");
    int output = open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    pid_t child = 0;
    tw_command command = {.arguments = run->arguments, .input = -1, .output = output};
    int cause = tw_process_start(&command, &child);
    if (output >= 0)
        close(output);
    if (cause)
        return tw_error_set(err, TW_ERR_COMPILER,
                            "cannot start the C compiler %s: %s; set TILEWRIGHT_CC to another",
                            run->arguments[0], strerror(cause));
    run->ending = tw_process_wait(child);
    tw_file_read(log, MAX_MESSAGE_BYTES, &run->messages, NULL);
    return TW_OK;
}

static tw_status complain(const invocation *run, tw_error *err)
{
    char words[64];
    tw_process_describe(run->ending, words);
    size_t length = run->messages.length;
    while (length && run->messages.data[length - 1] == '\n')
        length--;
    return tw_error_set(
        err, TW_ERR_COMPILER, "the C compiler %s %s; TILEWRIGHT_CC chooses the compiler%s%.*s",
        run->arguments[0], words, length ? "\n" : "", (int)length, tw_text_string(&run->messages));
}

static tw_status compile(invocation *run, const char *source, tw_text *object, tw_error *err)
{
    char *input = run->input, *output = run->output;
    tw_path_join(input, run->folder, "kernel.c");
    tw_path_join(output, run->folder, "kernel.so");
    tw_error cause;
    if (tw_file_write(input, source, strlen(source), 0600, &cause) != TW_OK)
        return tw_error_set(err, TW_ERR_IO, "%s; set TMPDIR to another folder", cause.message);

    add_argument(run, input);
    add_argument(run, "-o");
    add_argument(run, output);
    for (int i = 0; i < TW_COUNT(libraries); i++)
        add_argument(run, libraries[i]);
    TW_TRY(execute(run, err));
    if (run->ending != 0 || access(output, F_OK) != 0)
        return complain(run, err);
    return tw_file_read(output, MAX_OBJECT_BYTES, object, err);
}

tw_status tw_compiler_run(const tw_compiler *compiler, const char *source, const tw_target *target,
                          tw_text *object, tw_error *err)
{
    invocation run = {0};
    tw_compiler_flags(compiler, target, &run.words);
    tw_status status = begin(&run, compiler, err);
    if (status == TW_OK) {
        status = compile(&run, source, object, err);
        tw_scratch_folder_destroy(run.folder);
    }
    tw_text_release(&run.words);
    tw_text_release(&run.messages);
    return status;
}

tw_status tw_compiler_version(const tw_compiler *compiler, tw_text *version, tw_error *err)
{
    invocation run = {0};
    tw_text_format(&run.words, "%s --version", compiler->options);
    tw_status status = begin(&run, compiler, err);
    if (status == TW_OK) {
        status = execute(&run, err);
        tw_scratch_folder_destroy(run.folder);
    }
    if (status == TW_OK && run.ending != 0)
        status = complain(&run, err);
    const char *lines = tw_text_string(&run.messages);
    if (status == TW_OK)
        tw_text_append(version, lines, strcspn(lines, "\n"));
    tw_text_release(&run.words);
    tw_text_release(&run.messages);
    return status;
}
