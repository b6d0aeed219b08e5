package keep

import (
	"cmp"
	"net"
)

// PeerOf returns whom a client span called. get gives its attributes as text, or "".
func PeerOf(get func(key string) string) string {
	host, port := cmp.Or(get("server.address"), get("net.peer.name")), cmp.Or(get("server.port"), get("net.peer.port"))
	if host != "" && port != "" {
		host = net.JoinHostPort(host, port)
	}
	return cmp.Or(get("peer.service"), get("service.peer.name"), host, get("network.peer.address"), get("net.sock.peer.addr"))
}
