package main

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rangebridge/rangebridge/bridge"
)

var (
	lookUpGuard = bridge.NewGuard("look up")
	scoreGuard  = bridge.NewGuard("score")
)

type ranker struct {
	client   *http.Client
	embedder string
}

// startRanker describes its one method by hand, so that the example needs no generated code.
func startRanker(listener net.Listener, embedderAddress string) (stop func(), err error) {
	r := &ranker{
		client:   &http.Client{Transport: otelhttp.NewTransport(&http.Transport{MaxIdleConnsPerHost: 2 * clients})},
		embedder: "http://" + embedderAddress + "/embed?",
	}
	server := grpc.NewServer(grpc.StatsHandler(otelgrpc.NewServerHandler()))
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "example.Ranker",
		Methods: []grpc.MethodDesc{{
			MethodName: "Rank",
			Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				var query wrapperspb.StringValue
				if err := decode(&query); err != nil {
					return nil, err
				}
				return &emptypb.Empty{}, r.rank(ctx, query.GetValue())
			},
		}},
	}, nil)
	go func() { _ = server.Serve(listener) }() // its callers see any failure
	return server.GracefulStop, nil
}

// rank stalls where the query says: "c=200" is 200 ms in C.
func (r *ranker) rank(ctx context.Context, query string) error {
	stalls, err := url.ParseQuery(query)
	if err != nil {
		return err
	}
	stallIn := func(place string) time.Duration {
		ms, _ := strconv.Atoi(stalls.Get(place)) // 0 if it is not there
		return time.Duration(ms) * time.Millisecond
	}

	_, span := lookUpGuard.Start(ctx)
	time.Sleep(stallIn("go"))
	span.End()

	_, span = scoreGuard.Start(ctx)
	score(stallIn("c"))
	span.End()

	_, err = get(ctx, r.client, r.embedder+query)
	return err
}
