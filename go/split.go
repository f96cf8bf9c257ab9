// Package flboutputsplit lets a Fluent Bit output plugin in Go send a chunk as requests that fit.
//
// Make one Splitter in FLBPluginInit, and return the result of its Flush from FLBPluginFlushCtx.
// It links libflb_output_split.a, so the plugin stays one file that any Fluent Bit can load.
package flboutputsplit

/*
#cgo LDFLAGS: -l:libflb_output_split.a -lpthread -lm -ldl
#include <stdlib.h>
#include "bridge.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime/cgo"
	"unsafe"
)

// A Result is Fluent Bit's own FLB_ERROR, FLB_OK or FLB_RETRY.
type Result int

const (
	// Error means that some records failed for good, and that the others were sent.
	Error Result = C.FLB_OUTPUT_SPLIT_FLUSH_ERROR
	// OK means that each record was sent, or dropped for its own fault.
	OK Result = C.FLB_OUTPUT_SPLIT_FLUSH_OK
	// Retry means that some records are still to be sent. The next attempt sends only those.
	Retry Result = C.FLB_OUTPUT_SPLIT_FLUSH_RETRY
)

// An Output formats and sends one request at a time.
type Output interface {
	// Format makes the body, as it goes on the wire, for a chunk that holds only this request's
	// records. They stay valid until Send returns. An error fails them for good.
	Format(records []byte) (body []byte, err error)
	// Send makes the request. An error means that no reply came.
	Send(body []byte) (Reply, error)
}

// A Reply is what the destination answered.
type Reply struct {
	// Status is the HTTP status.
	Status int
	// Body may say that the request was too large, or which records were stored.
	Body []byte
}

// Stats counts what one Flush did.
type Stats struct {
	Requests int
	// Records that were stored, that were given up, and that wait for the retry.
	Sent, Dropped, Pending int
}

var keys = []string{
	"split_on_payload_too_large",
	"split_max_depth",
	"split_drop_oversized_record",
	"split_truncate_oversized_record",
	"split_max_body_size",
	"split_max_raw_size",
	"split_max_records",
	"split_narrow_failures",
	"split_too_large_reply",
}

// A Splitter learns one destination's limit, and remembers how far its retried chunks have got.
// Several workers may use it at once.
type Splitter struct {
	destination *C.struct_flb_output_split_destination
	options     C.struct_flb_output_split_options
}

// New returns a Splitter for a service that answers like that of the Fluent Bit output named
// destination; "http" suits any. It asks config for each split_* key, and takes "" for one that
// is not set, as FLBPluginConfigKey gives it.
func New(destination string, config func(key string) string) (*Splitter, error) {
	name := C.CString(destination)
	defer C.free(unsafe.Pointer(name))
	s := &Splitter{destination: C.flb_output_split_destination_create(name)}
	if s.destination == nil {
		return nil, fmt.Errorf("there is no destination %q", destination)
	}
	for _, key := range keys {
		if err := s.set(key, config(key)); err != nil {
			s.Close()
			return nil, err
		}
	}
	C.flb_output_split_destination_options(s.destination, &s.options)
	// A Go plugin is not told its chunk's name.
	s.options.flags |= C.FLB_OUTPUT_SPLIT_RESUME_UNNAMED
	if s.options.state = C.flb_output_split_state_create(); s.options.state == nil {
		s.Close()
		return nil, errors.New("out of memory")
	}
	return s, nil
}

func (s *Splitter) set(key, value string) error {
	if value == "" {
		return nil
	}
	cKey, cValue := C.CString(key), C.CString(value)
	defer C.free(unsafe.Pointer(cKey))
	defer C.free(unsafe.Pointer(cValue))
	if takes := C.flb_output_split_destination_set(s.destination, cKey, cValue); takes != nil {
		return fmt.Errorf("invalid value %q for %s: it takes %s", value, key, C.GoString(takes))
	}
	return nil
}

// Close frees the Splitter. No Flush may be running.
func (s *Splitter) Close() {
	C.flb_output_split_state_destroy(s.options.state)
	C.flb_output_split_destination_destroy(s.destination)
	*s = Splitter{}
}

// Flush sends a chunk of logs through output.
func (s *Splitter) Flush(chunk []byte, tag string, output Output) (Result, Stats) {
	options := s.options
	options.tag = C.CString(tag)
	defer C.free(unsafe.Pointer(options.tag))
	handle := cgo.NewHandle(&flush{destination: s.destination, output: output})
	defer handle.Delete()

	// Fluent Bit calls a plugin on a small stack, where C would run too. A goroutine of its own
	// gets a thread with a whole one.
	var stats C.struct_flb_output_split_stats
	result := make(chan Result)
	go func() {
		size := C.size_t(len(chunk))
		result <- Result(C.bridge_flush(chars(chunk), size, &options, C.uintptr_t(handle), &stats))
	}()
	return <-result, Stats{
		Requests: int(stats.requests),
		Sent:     int(stats.records_sent),
		Dropped:  int(stats.records_dropped + stats.records_failed),
		Pending:  int(stats.records_pending),
	}
}

func chars(bytes []byte) *C.char {
	if len(bytes) == 0 {
		return nil
	}
	return (*C.char)(unsafe.Pointer(&bytes[0]))
}
