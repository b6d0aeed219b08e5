//go:build !unix || aix || solaris

package linefile

import "os"

func lock(*os.File) (unlock func(), locked bool) { return func() {}, false }

func writeWithoutSignal(file *os.File, data []byte) (int, error) { return file.Write(data) }
