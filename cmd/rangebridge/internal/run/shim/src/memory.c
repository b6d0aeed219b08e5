// Finding and mapping the command's memory.

#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FUTEX_WAKE = 1 }; // not every image has the kernel's headers

RB_EXPORT const char RB_VERSION_SYMBOL = 1;

struct rb_memory rb_memory;

// The name is random, so a descriptor or a process id that was reused cannot match.
static bool is_named(const char *path, const char *name) {
	char target[128] = "";
	return readlink(path, target, sizeof target - 1) > 0 && strstr(target, name);
}

// Tries the descriptor that was inherited, which works after a change of user, and then the
// command's own, which works after a parent has closed that one.
static int open_memory(void) {
	const char *address = getenv("RANGEBRIDGE_RINGS");
	int process, fd;
	char name[64], path[64];
	if (!address || sscanf(address, "%d:%d:%63s", &process, &fd, name) != 3)
		return -1;
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	if (is_named(path, name))
		return fcntl(fd, F_DUPFD_CLOEXEC, 0);
	snprintf(path, sizeof path, "/proc/%d/fd/%d", process, fd);
	return is_named(path, name) ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

static void map_memory(int fd) {
	struct rb_header header;
	struct stat file;
	if (pread(fd, &header, sizeof header, 0) != sizeof header || fstat(fd, &file) != 0)
		return;
	size_t count = header.ring_count, size = header.ring_size;
	size_t rings = RB_HEADER_SIZE + RB_END_SLOTS * sizeof(uint64_t), data = rings + count * sizeof(struct rb_ring);
	if (size < RB_HEADER_SIZE || size & (size - 1) || data + count * size != (size_t)file.st_size)
		return;
	char *base = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (base == MAP_FAILED)
		return;
	madvise(base, file.st_size, MADV_DONTDUMP);
	rb_memory = (struct rb_memory){(void *)base, (void *)(base + RB_HEADER_SIZE), (void *)(base + rings), base + data, count, size};
}

void rb_map_memory(void) {
	int fd = open_memory();
	if (fd >= 0) {
		map_memory(fd);
		close(fd);
	}
}

void rb_wake_reader(void) {
	uint32_t *asleep = &rb_memory.header->reader_asleep;
	if (!__atomic_load_n(asleep, __ATOMIC_RELAXED) || !__atomic_exchange_n(asleep, 0, __ATOMIC_RELAXED))
		return;
	int saved = errno;
	syscall(SYS_futex, asleep, FUTEX_WAKE, 1, NULL, NULL, 0);
	errno = saved;
}
