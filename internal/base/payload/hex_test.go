package payload

import (
	"encoding/hex"
	"testing"
)

// BenchmarkHex writes one range's three ids. It is the reason that putHex exists.
func BenchmarkHex(b *testing.B) {
	var r Record
	ids := IDs{Trace: [16]byte{0x54, 0x60, 0x2c, 0xc1}, Span: [8]byte{0x6e, 0x9d}, Parent: [8]byte{0xa9, 0xb0}}
	b.Run("putHex", func(b *testing.B) {
		for b.Loop() {
			r.Fill(&ids, nil)
		}
	})
	b.Run("encoding/hex", func(b *testing.B) {
		for b.Loop() {
			hex.Encode(r.trace[:], ids.Trace[:])
			hex.Encode(r.span[:], ids.Span[:])
			hex.Encode(r.parent[:], ids.Parent[:])
		}
	})
}
