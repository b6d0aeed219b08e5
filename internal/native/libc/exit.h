#include <stdint.h>

// rb_exit_add_tool has rb_exit finish the library at path, if the process has loaded it.
void rb_exit_add_tool(const char *path);

// rb_exit runs the tools' exit handlers, flushes stdio and ends the process with code.
// If another thread faults meanwhile, the process ends within patience_ns.
void rb_exit(int code, int64_t patience_ns);
