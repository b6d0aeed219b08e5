// Says what a production process can tell of its surroundings. Its first argument chooses what.
#define _GNU_SOURCE
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int count;
static pthread_barrier_t all_there;

static long long status(const char *key, int base) {
	char text[8192] = "";
	int fd = open("/proc/self/status", O_RDONLY);
	CHECK(read(fd, text, sizeof text - 1) > 0 && strstr(text, key));
	close(fd);
	return strtoull(strstr(text, key) + strlen(key), NULL, base);
}

static void *burst(void *unused) {
	for (int i = 0; i < count; i++) {
		nvtxRangePushA("a range with a name of some length");
		nvtxRangePop();
	}
	return NULL;
}

static void *burst_together(void *unused) {
	burst(NULL);
	pthread_barrier_wait(&all_there);
	return NULL;
}

static void on_threads(int threads) {
	pthread_t all[threads];
	pthread_barrier_init(&all_there, NULL, threads);
	for (int i = 0; i < threads; i++)
		CHECK(pthread_create(&all[i], NULL, burst_together, NULL) == 0);
	for (int i = 0; i < threads; i++)
		pthread_join(all[i], NULL);
}

static void await_line(const char *said) {
	puts(said);
	getchar();
}

// Prints each signal, until the last real-time one.
static void signals(void) {
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	puts("ready");
	for (siginfo_t info = {0}; info.si_signo != SIGRTMAX;)
		if (sigwaitinfo(&all, &info) > 0)
			printf("signal %d, value %d\n", info.si_signo, info.si_code == SI_QUEUE ? info.si_value.sival_int : 0);
}

static void limit_memory(int more_kib) {
	rlim_t most = (status("VmSize:", 10) + more_kib) << 10;
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){most, most}) == 0);
}

// Does what a daemon does, but its parent waits for the pipe to close.
static void as_daemon(int ranges_before) {
	int alive[2];
	CHECK(pipe(alive) == 0);
	if (ranges_before)
		nvtxMarkA("loaded");
	if (fork() == 0) {
		if (setsid() < 0 || fork() != 0)
			_exit(0);
		dup2(alive[1], STDOUT_FILENO);
		for (int fd = 3; fd < 1024; fd++)
			close(fd);
		if (ranges_before && getuid() == 0)
			CHECK(setuid(65534) == 0);
		on_threads(2);
		_exit(0);
	}
	close(alive[1]);
	CHECK(read(alive[0], &count, 1) == 0);
}

static volatile sig_atomic_t alarms;

static void on_alarm(int signal) {
	nvtxRangePushA("in a handler");
	nvtxRangePop();
	alarms++;
}

static void burst_under_alarms(void) {
	long ranges = count;
	burst(NULL);
	signal(SIGALRM, on_alarm);
	for (ualarm(100, 100); alarms < 500; ranges += count)
		burst(NULL);
	signal(SIGALRM, SIG_IGN);
	printf("emitted %ld\n", ranges + alarms);
}

#define IS(mode) (strcmp(argv[1], mode) == 0)

int main(int argc, char **argv) {
	setvbuf(stdout, NULL, _IONBF, 0);
	count = argc > 2 ? atoi(argv[2]) : 1;
	long long size = status("VmSize:", 10);
	if (IS("ignored")) {
		int ends[2];
		CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
		printf("ignored %llx, blocked %llx\n", status("SigIgn:", 16), status("SigBlk:", 16));
		printf("EPIPE %d\n", write(ends[1], "", 1) < 0 && errno == EPIPE);
	} else if (IS("signals")) {
		if (count == 0)
			setpgid(0, 0);
		signals();
	} else if (IS("activated")) {
		int listening = 0;
		getsockopt(3, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening});
		printf("ours %d and %d, listening %d\n", atoi(getenv("LISTEN_PID")) == getpid(), atoi(getenv("WATCHDOG_PID")) == getpid(), listening);
	} else if (IS("close")) {
		close(3);
		await_line("closed");
	} else if (IS("hangup")) {
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
		pause();
	} else if (IS("locked")) {
		mlockall(MCL_CURRENT | MCL_FUTURE); // where that is allowed
		burst(NULL);
		printf("under 32 MiB %d\n", status("VmPeak:", 10) - size < 32 << 10);
	} else if (IS("limited")) {
		limit_memory(atoi(argv[3]));
		burst(NULL);
		printf("memory %d\n", malloc(atoi(argv[3]) << 9) != NULL);
	} else if (IS("calm")) {
		await_line("ready");
		burst(NULL);
		await_line(status("VmSize:", 10) - size > 16 << 10 ? "grown" : "not grown");
		for (count = 1; status("VmSize:", 10) - size > 8 << 10; usleep(10000))
			burst(NULL);
		puts("shrunk");
	} else if (IS("threads")) {
		on_threads(atoi(argv[3]));
	} else if (IS("alarms")) {
		burst_under_alarms();
	} else if (IS("clone")) {
		burst(NULL);
		bool is_child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0; // which runs no fork handlers
		burst(NULL);
		CHECK(is_child || wait(NULL) > 0);
	} else if (IS("daemon")) {
		as_daemon(atoi(argv[3]));
	} else {
		burst(NULL);
		if (IS("wait"))
			await_line("ready");
	}
}
