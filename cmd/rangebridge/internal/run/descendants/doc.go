// Package descendants names the processes under "rangebridge run" whose ranges cannot arrive,
// and says why. It needs Linux.
package descendants
