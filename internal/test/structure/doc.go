// Package structure has no code. Its tests hold the shape of the project: which
// way imports go, and that the manual matches the programs.
package structure
