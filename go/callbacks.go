package flboutputsplit

// #include "bridge.h"
import "C"

import (
	"errors"
	"io"
	"net"
	"runtime/cgo"
	"syscall"
	"unsafe"
)

// flush is what the library's callbacks share during one Flush.
type flush struct {
	destination *C.struct_flb_output_split_destination
	output      Output
	body        []byte
}

//export flbOutputSplitFormat
func flbOutputSplitFormat(
	handle C.uintptr_t, data *C.char, size C.size_t, body *C.struct_flb_output_split_body,
) C.int {
	f := cgo.Handle(handle).Value().(*flush)
	var err error
	if f.body, err = f.output.Format(unsafe.Slice((*byte)(unsafe.Pointer(data)), size)); err != nil {
		return C.FLB_OUTPUT_SPLIT_ERROR
	}
	body.size = C.size_t(len(f.body))
	return 0
}

//export flbOutputSplitSend
func flbOutputSplitSend(handle C.uintptr_t, body *C.struct_flb_output_split_body) C.int {
	f := cgo.Handle(handle).Value().(*flush)
	reply, err := f.output.Send(f.body)
	f.body = nil

	var seen C.struct_flb_output_split_reply
	if err != nil {
		reply = Reply{}
		describe(err, &seen)
	}
	seen.status, seen.text_size = C.int(reply.Status), C.size_t(len(reply.Body))
	return C.bridge_judge(f.destination, seen, chars(reply.Body), body, C.int(verdict(reply.Status)))
}

// describe says how far a request got before it failed.
func describe(err error, seen *C.struct_flb_output_split_reply) {
	var failed *net.OpError
	var timeout net.Error
	isOp := errors.As(err, &failed)
	isBroken := errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	switch {
	case isOp && failed.Op == "dial":
	case errors.As(err, &timeout) && timeout.Timeout():
		seen.flags = C.FLB_OUTPUT_SPLIT_REPLY_UPLOADED | C.FLB_OUTPUT_SPLIT_REPLY_TIMED_OUT
	case isOp && isBroken && failed.Op != "read":
		// Only a failed write shows that the upload was cut short, and so was not stored.
		seen.reset = 1
	case isBroken || errors.Is(err, io.EOF):
		seen.flags = C.FLB_OUTPUT_SPLIT_REPLY_UPLOADED
	}
}

// verdict is that of Fluent Bit's own http output, for a reply that says nothing of size.
func verdict(status int) Result {
	switch {
	case status >= 200 && status < 300:
		return OK
	case status >= 400 && status < 500 && status != 408 && status != 429:
		return Error
	default:
		return Retry
	}
}
