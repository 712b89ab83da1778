/* Preloaded, it stands in for a disk that can fail and lose power. It covers the files below POWER_ROOT.
 *
 * Each sync copies its file to NAME.synced, which is all that a power cut would leave of it.
 * Step number POWER_STEP goes wrong: it fails, or with POWER_CUT the process ends before it.
 * A step is a sync, and with POWER_WRITES also a write. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_covered(int fd, char path[PATH_MAX]) {
    char link[64];
    struct stat status;
    const char *root = getenv("POWER_ROOT");
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    memset(path, 0, PATH_MAX);
    return readlink(link, path, PATH_MAX - 1) > 0 && strncmp(path, root, strlen(root)) == 0 &&
           fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 0;
}

static int step_fails(void) {
    static int steps;
    if (__atomic_add_fetch(&steps, 1, __ATOMIC_SEQ_CST) != atoi(getenv("POWER_STEP"))) return 0;
    syscall(SYS_write, 2, "the step came\n", 14);
    if (getenv("POWER_CUT")) _exit(9);
    errno = EIO;
    return 1;
}

static int write_fails(int fd) {
    char path[PATH_MAX];
    return getenv("POWER_WRITES") && is_covered(fd, path) && step_fails();
}

ssize_t write(int fd, const void *bytes, size_t count) {
    return write_fails(fd) ? -1 : syscall(SYS_write, fd, bytes, count);
}

ssize_t pwrite(int fd, const void *bytes, size_t count, off_t offset) {
    return write_fails(fd) ? -1 : syscall(SYS_pwrite64, fd, bytes, count, offset);
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset) {
    return pwrite(fd, bytes, count, offset);
}

int fsync(int fd) {
    char path[PATH_MAX], copy[PATH_MAX + 8];
    if (!is_covered(fd, path)) return 0;
    if (step_fails()) return -1;
    snprintf(copy, sizeof copy, "%s.synced", path);
    int from = open(path, O_RDONLY), to = open(copy, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    while (sendfile(to, from, NULL, 1 << 30) > 0) {}
    /* `from` stays open, since closing it would release the process's locks on the file. */
    return close(to);
}

int fdatasync(int fd) {
    return fsync(fd);
}
