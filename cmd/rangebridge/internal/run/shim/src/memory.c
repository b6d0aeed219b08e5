// Finding the command's memory, and mapping parts of it.

#include "shim.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { FUTEX_WAKE = 1 }; // not every image has the kernel's headers

RB_EXPORT const char RB_VERSION_SYMBOL = 1;

struct rb_memory rb_memory;

// Where the memory is: the command's process, its descriptor, and the file's name. The name is
// random, so a descriptor or a process id that was reused cannot match.
static struct {
	int process, fd;
	char name[64];
} address;

// Returns whether a descriptor, in "self" or in a process, is the memory. It leaves its path in path.
static bool is_memory(char path[64], const char *process, int fd, const char *name) {
	char target[128] = "";
	snprintf(path, 64, "/proc/%s/fd/%d", process, fd);
	return readlink(path, target, sizeof target - 1) > 0 && strstr(target, name);
}

// With no variable, as behind a list of the variables that are allowed, the descriptor may still be there.
static bool find_address(void) {
	const char *text = getenv("RANGEBRIDGE_RINGS");
	if (text)
		return sscanf(text, "%d:%d:%63s", &address.process, &address.fd, address.name) == 3;
	strcpy(address.name, "/memfd:rangebridge-");
	DIR *all = opendir("/proc/self/fd");
	bool found = false;
	char path[64];
	for (struct dirent *e; all && !found && (e = readdir(all));) {
		address.fd = atoi(e->d_name);
		found = is_memory(path, "self", address.fd, address.name);
	}
	if (all)
		closedir(all);
	return found;
}

// Tries the descriptor that was inherited, which works after a change of user, and then the
// command's own, which works after a parent has closed that one.
static int open_memory(void) {
	char path[64], process[16];
	if (is_memory(path, "self", address.fd, address.name)) {
		// Another thread may have put a file of its own there since.
		int copy = fcntl(address.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		if (copy < 0 || is_memory(path, "self", copy, address.name))
			return copy;
		close(copy);
	}
	snprintf(process, sizeof process, "%d", address.process);
	return is_memory(path, process, address.fd, address.name) ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

// Tells the command, once for each process, that ranges are being lost for the reason in errno.
static void complain(enum rb_complaint what) {
	static int complained;
	int error = errno, self = getpid();
	if (__atomic_exchange_n(&complained, self, __ATOMIC_RELAXED) == self)
		return;
	struct sockaddr_un to = {.sun_family = AF_UNIX};
	memcpy(to.sun_path + 1, address.name, RB_SOCKET_NAME);
	char text[160];
	int size = snprintf(text, sizeof text, "%s %d %d %d %.40s", address.name, what, error, self, program_invocation_short_name);
	int out = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (out >= 0) {
		sendto(out, text, size, MSG_DONTWAIT | MSG_NOSIGNAL, (void *)&to, offsetof(struct sockaddr_un, sun_path) + 1 + RB_SOCKET_NAME);
		close(out);
	}
}

// A daemon may have closed its descriptors and changed its user since it attached. It can still
// copy the mapping that it has, and point the copy at another part of the file.
static void *map_without_descriptor(uint64_t offset, size_t size) {
	void *copy = rb_memory.header ? mremap(rb_memory.header, 0, size, MREMAP_MAYMOVE) : MAP_FAILED;
	if (copy == MAP_FAILED || syscall(SYS_remap_file_pages, copy, size, 0, offset / sysconf(_SC_PAGESIZE), 0) == 0)
		return copy;
	munmap(copy, size);
	return MAP_FAILED;
}

char *rb_map(uint64_t offset, size_t size) {
	int fd = open_memory();
	char *part = fd >= 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset) : map_without_descriptor(offset, size);
	if (part == MAP_FAILED)
		complain(RB_CANNOT_MAP);
	else
		madvise(part, size, MADV_DONTDUMP);
	if (fd >= 0)
		close(fd);
	return part == MAP_FAILED ? NULL : part;
}

void rb_find_memory(void) {
	if (!find_address())
		return;
	int fd = open_memory();
	if (fd < 0) {
		complain(RB_CANNOT_OPEN);
		return;
	}
	struct rb_geometry g;
	struct stat file;
	bool was_read = pread(fd, &g, sizeof g, 0) == sizeof g && fstat(fd, &file) == 0;
	close(fd);
	if (!was_read || g.ring_size < RB_MIN_RING || g.ring_size & (g.ring_size - 1))
		return;
	uint64_t rings = RB_HEADER_SIZE + RB_END_SLOTS * sizeof(uint64_t), units = rings + g.ring_count * sizeof(struct rb_ring);
	uint64_t homes = (units + g.unit_count * sizeof(uint32_t) + RB_HOME - 1) / RB_HOME * RB_HOME;
	uint64_t pool = homes + (uint64_t)g.ring_count * RB_HOME;
	char *base = pool + (uint64_t)g.unit_count * RB_UNIT == (uint64_t)file.st_size ? rb_map(0, homes) : NULL;
	if (base)
		rb_memory = (struct rb_memory){(void *)base, (void *)(base + RB_HEADER_SIZE), (void *)(base + rings), (void *)(base + units), homes, pool, g};
}

void rb_wake_reader(void) {
	uint32_t *asleep = &rb_memory.header->reader_asleep;
	if (!__atomic_load_n(asleep, __ATOMIC_RELAXED) || !__atomic_exchange_n(asleep, 0, __ATOMIC_RELAXED))
		return;
	int saved = errno;
	syscall(SYS_futex, asleep, FUTEX_WAKE, 1, NULL, NULL, 0);
	errno = saved;
}
