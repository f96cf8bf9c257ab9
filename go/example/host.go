package main

// The little of Fluent Bit's interface for Go plugins that the example needs. A real plugin gets
// the same from the fluent-bit-go module, and a decoder of records with it.

/*
#include <stdint.h>
#include <stdlib.h>

enum { OUTPUT_PLUGIN = 2, WRITTEN_IN_GO = 11 };

// Each struct goes on; these are their first fields.
struct definition { int kind, language, flags; char *name, *description; };
struct host { const char *(*config_key)(const char *key, void *instance); };
struct plugin { char *name; struct host *host; void *instance; uintptr_t *context; };

static const char *config_key(struct plugin *plugin, const char *key)
{
    return plugin->host->config_key(key, plugin->instance);
}
*/
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

// register fills in a plugin's definition. Fluent Bit frees the strings.
func register(definition unsafe.Pointer, name, description string) {
	*(*C.struct_definition)(definition) = C.struct_definition{
		kind:        C.OUTPUT_PLUGIN,
		language:    C.WRITTEN_IN_GO,
		name:        C.CString(name),
		description: C.CString(description),
	}
}

// configKey returns "" for a key that is not set.
func configKey(plugin unsafe.Pointer, key string) string {
	name := C.CString(key)
	defer C.free(unsafe.Pointer(name))
	return C.GoString(C.config_key((*C.struct_plugin)(plugin), name))
}

// setContext chooses what Fluent Bit passes to this instance's later calls.
func setContext(plugin unsafe.Pointer, context cgo.Handle) {
	*(*C.struct_plugin)(plugin).context = C.uintptr_t(context)
}
