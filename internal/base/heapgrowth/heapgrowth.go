// Package heapgrowth lets a cap on memory count the garbage that gathers on account of what is held.
package heapgrowth

// PerLiveByte is how far Go lets the heap grow between collections, with the default GOGC.
const PerLiveByte = 2
