// A pager in Go. It appends a line for each page to the file at `path`, or else to the agent's log.
// abi.c describes the plugin to rehome, and README.md says how to build it.
package main

// #include "abi.h"
import "C"

import (
	"fmt"
	"os"
	"runtime/cgo"
	"unsafe"
)

type settings struct {
	path string
}

// text returns a copy of the string that the keys lead to in the call's arguments, or "" if there is none.
func text(call *C.rehome_call, keys ...string) string {
	value := call.args
	for _, key := range keys {
		name, _ := borrow(key)
		value = C.host_get(call, value, name)
	}
	var length C.size_t
	bytes := C.host_as_string(call, value, &length)
	return C.GoStringN(bytes, C.int(length))
}

// borrow gives a string to C for the length of one call to the host.
func borrow(s string) (*C.char, C.size_t) {
	terminated := append([]byte(s), 0)
	return (*C.char)(unsafe.Pointer(&terminated[0])), C.size_t(len(s))
}

// explain says why a call is not ok. Anyone may see the reason, so raw error text goes in the cause.
func explain(call *C.rehome_call, code C.rehome_code, reason, cause string) {
	reasonBytes, reasonLength := borrow(reason)
	causeBytes, causeLength := borrow(cause)
	C.host_explain(call, code, reasonBytes, reasonLength, causeBytes, causeLength)
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	if closed := file.Close(); err == nil {
		err = closed
	}
	return err
}

// C may not keep a pointer to Go's memory, so the plugin's state is a handle.
//
//export pager_start
func pager_start(call *C.rehome_call) C.uintptr_t {
	return C.uintptr_t(cgo.NewHandle(settings{path: text(call, "config", "path")}))
}

//export pager_stop
func pager_stop(state C.uintptr_t) {
	cgo.Handle(state).Delete()
}

//export pager_page
func pager_page(state C.uintptr_t, call *C.rehome_call) (outcome C.rehome_outcome) {
	// No panic may leave the plugin.
	defer func() {
		if cause := recover(); cause != nil {
			explain(call, C.REHOME_CODE_OTHER, "the plugin panicked", fmt.Sprint(cause))
			outcome = C.REHOME_UNKNOWN
		}
	}()
	if C.host_time_left_ms(call) == 0 {
		explain(call, C.REHOME_CODE_CANCELLED, "the time is up", "")
		return C.REHOME_WAIT
	}
	path := cgo.Handle(state).Value().(settings).path
	if path == "" {
		subject, length := borrow(text(call, "subject"))
		C.host_log(call, C.REHOME_LOG_WARNING, subject, length)
	} else if err := appendLine(path, text(call, "level")+": "+text(call, "subject")); err != nil {
		explain(call, C.REHOME_CODE_UNAVAILABLE, "the page cannot be written", err.Error())
		return C.REHOME_WAIT
	}
	return C.REHOME_OK
}

// A shared library needs a main function, but never runs it.
func main() {}
