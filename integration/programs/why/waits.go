//go:build linux && cgo

package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/durationpb"
)

// nextLine names the line after the caller's, as the recorder should.
func nextLine() string {
	pc, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s %s:%d", runtime.FuncForPC(pc).Name(), path.Base(file), line+1)
}

func waits() []way {
	return []way{
		{"mutex", "lock", onMutex}, {"rwmutex", "lock", onRWMutex}, {"channel", "channel", onChannel}, {"waitgroup", "wait", onWaitGroup},
		{"sleep", "sleep", asleep}, {"socket", "network", onSocket()}, {"http", "network", onHTTP()}, {"grpc", "network", onGRPC()},
		{"pool", "wait", onPool()}, {"syscall", "syscall", inSyscall}, {"cgo", "native", inC},
	}
}

func onMutex(d time.Duration) string {
	var mu sync.Mutex
	mu.Lock()
	time.AfterFunc(d, mu.Unlock)
	at := nextLine()
	mu.Lock()
	return at
}

func onRWMutex(d time.Duration) string {
	var mu sync.RWMutex
	mu.Lock()
	time.AfterFunc(d, mu.Unlock)
	at := nextLine()
	mu.RLock()
	return at
}

func onChannel(d time.Duration) string {
	at := nextLine()
	<-time.After(d)
	return at
}

func onWaitGroup(d time.Duration) string {
	var group sync.WaitGroup
	group.Add(1)
	time.AfterFunc(d, group.Done)
	at := nextLine()
	group.Wait()
	return at
}

func asleep(d time.Duration) string {
	at := nextLine()
	time.Sleep(d)
	return at
}

func inSyscall(d time.Duration) string {
	for left := syscall.NsecToTimespec(int64(d)); ; {
		at := nextLine()
		if syscall.Nanosleep(&left, &left) == nil {
			return at
		}
	}
}

func onSocket() func(time.Duration) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	client, server := must(net.Dial("tcp", listener.Addr().String())), must(listener.Accept())
	return func(d time.Duration) string {
		time.AfterFunc(d, func() { must(server.Write([]byte{0})) })
		at := nextLine()
		must(client.Read([]byte{0}))
		return at
	}
}

func onHTTP() func(time.Duration) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		time.Sleep(must(time.ParseDuration(r.URL.RawQuery)))
	}))
	return func(d time.Duration) string {
		request := must(http.NewRequestWithContext(context.Background(), http.MethodGet, server.URL+"?"+d.String(), nil))
		at := nextLine()
		response, err := server.Client().Do(request)
		check(err)
		check(response.Body.Close())
		return at
	}
}

// slowGRPC connects to a server that answers a duration after that long.
func slowGRPC(options ...grpc.DialOption) *grpc.ClientConn {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var d durationpb.Duration
		check(stream.RecvMsg(&d))
		time.Sleep(d.AsDuration())
		return stream.SendMsg(&d)
	}))
	go func() { check(server.Serve(listener)) }()
	return must(grpc.NewClient(listener.Addr().String(), append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...))
}

func onGRPC() func(time.Duration) string {
	conn := slowGRPC()
	return func(d time.Duration) string {
		at := nextLine()
		check(conn.Invoke(context.Background(), "/slow/Wait", durationpb.New(d), new(durationpb.Duration)))
		return at
	}
}

// database is a driver whose connections can only be opened and closed.
type database struct {
	driver.Connector
	driver.Conn
}

func (d database) Connect(context.Context) (driver.Conn, error) { return d, nil }

func (database) Close() error { return nil }

func onPool() func(time.Duration) string {
	db, ctx := sql.OpenDB(database{}), context.Background()
	db.SetMaxOpenConns(1)
	return func(d time.Duration) string {
		only := must(db.Conn(ctx))
		time.AfterFunc(d, func() { check(only.Close()) })
		at := nextLine()
		check(must(db.Conn(ctx)).Close())
		return at
	}
}
