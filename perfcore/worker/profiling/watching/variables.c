/* An LD_PRELOAD library that logs the environment variables that native code reads.
   PERFCORE_NATIVE_LOG names the log. Each line holds a variable, a tab, and the library that read it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The log is capped, because a case may read a variable in every call. */
#define MOST_LINES 20000

static char *value_of(const char *name) {
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

char *getenv(const char *name) {
    static int lines;
    const char *log = value_of("PERFCORE_NATIVE_LOG");
    int error = errno, file;
    Dl_info caller;
    if (log && lines < MOST_LINES && dladdr(__builtin_return_address(0), &caller) &&
        (file = open(log, O_WRONLY | O_APPEND | O_CLOEXEC)) >= 0) {
        char line[1024];
        int length = snprintf(line, sizeof line, "%s\t%s\n", name, caller.dli_fname);
        if (length < (int)sizeof line)
            lines += write(file, line, length) > 0;
        close(file);
    }
    errno = error;
    return value_of(name);
}
