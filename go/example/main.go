// An output plugin that posts records, as msgpack, to the address in its key "url".
//
//	go build -buildmode=c-shared -o out_example.so ./example
//	fluent-bit -e ./out_example.so -i dummy -o example -p url=http://127.0.0.1:8080/
package main

import "C"

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"runtime/cgo"
	"time"
	"unsafe"

	split "flboutputsplit"
)

// The most of a reply that is searched for a limit.
const maxReply = 1 << 20

type output struct {
	url      string
	client   http.Client
	splitter *split.Splitter
}

// Format is where a plugin decodes the records and writes its service's JSON or protobuf.
func (o *output) Format(records []byte) ([]byte, error) {
	// After an early reply, net/http may still be reading the body when the chunk is gone.
	return append([]byte(nil), records...), nil
}

func (o *output) Send(body []byte) (split.Reply, error) {
	response, err := o.client.Post(o.url, "application/msgpack", bytes.NewReader(body))
	if err != nil {
		return split.Reply{}, err
	}
	defer response.Body.Close()
	// The status stands even if the rest of the reply is lost.
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxReply))
	return split.Reply{Status: response.StatusCode, Body: text}, nil
}

//export FLBPluginRegister
func FLBPluginRegister(definition unsafe.Pointer) C.int {
	register(definition, "example", "Posts msgpack in requests that fit")
	return 0
}

//export FLBPluginInit
func FLBPluginInit(plugin unsafe.Pointer) C.int {
	config := func(key string) string { return configKey(plugin, key) }
	o := &output{url: config("url"), client: http.Client{Timeout: time.Minute}}
	if o.url == "" {
		log.Print("[example] url is not set")
		return C.int(split.Error)
	}
	var err error
	if o.splitter, err = split.New("http", config); err != nil {
		log.Print("[example] ", err)
		return C.int(split.Error)
	}
	setContext(plugin, cgo.NewHandle(o))
	return C.int(split.OK)
}

//export FLBPluginFlushCtx
func FLBPluginFlushCtx(context uintptr, data *byte, size C.size_t, tag *C.char) C.int {
	o := cgo.Handle(context).Value().(*output)
	result, _ := o.splitter.Flush(unsafe.Slice(data, size), C.GoString(tag), o)
	return C.int(result)
}

//export FLBPluginExitCtx
func FLBPluginExitCtx(context uintptr) C.int {
	// Fluent Bit also calls this for an instance that failed to start.
	if handle := cgo.Handle(context); handle != 0 {
		handle.Value().(*output).splitter.Close()
		handle.Delete()
	}
	return C.int(split.OK)
}

func main() {}
