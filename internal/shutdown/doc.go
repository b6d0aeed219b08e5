// Package shutdown knows what must be flushed before the process ends, and how long
// that may take.
package shutdown
