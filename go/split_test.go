package flboutputsplit

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// chunk holds count records of 100 bytes, [1, {"log": "..."}], each with its own text.
func chunk(first, count int) (data []byte) {
	for id := first; id < first+count; id++ {
		data = append(data, fmt.Sprintf("\x92\x01\x81\xa3log\xd9\x5b%091d", id)...)
	}
	return data
}

// service stores each body for which answer gives no reply and no error.
type service struct {
	answer   func(request int, body []byte) (Reply, error)
	requests int
	stored   []byte
}

func (s *service) Format(records []byte) ([]byte, error) { return records, nil }

func (s *service) Send(body []byte) (Reply, error) {
	s.requests++
	if reply, err := s.answer(s.requests, body); reply.Status != 0 || err != nil {
		return reply, err
	}
	s.stored = append(s.stored, body...)
	return Reply{Status: 200}, nil
}

func limited(limit int, reply Reply, err error) *service {
	return &service{answer: func(_ int, body []byte) (Reply, error) {
		if len(body) > limit {
			return reply, err
		}
		return Reply{}, nil
	}}
}

func splitter(t testing.TB, config map[string]string) *Splitter {
	s, err := New("http", func(key string) string { return config[key] })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestEachWayOfRefusingSplits(t *testing.T) {
	data := chunk(0, 1000)
	for name, output := range map[string]*service{
		"413":   limited(10_000, Reply{Status: 413}, nil),
		"text":  limited(10_000, Reply{Status: 500, Body: []byte("far too big")}, nil),
		"reset": limited(60_000, Reply{}, &net.OpError{Op: "write", Err: syscall.EPIPE}),
	} {
		s := splitter(t, map[string]string{"split_too_large_reply": "500 too big"})
		result, stats := s.Flush(data, "tag", output)
		if result != OK || stats.Sent != 1000 || !bytes.Equal(output.stored, data) {
			t.Errorf("%s: result %d, %+v", name, result, stats)
		}
	}
}

func TestARetryResumesItsOwnChunk(t *testing.T) {
	s := splitter(t, map[string]string{"split_max_records": "100"})
	output := &service{answer: func(request int, _ []byte) (Reply, error) {
		if request == 4 {
			return Reply{Status: 503}, nil
		}
		return Reply{}, nil
	}}
	first, second := chunk(0, 1000), chunk(1000, 1000)
	if result, stats := s.Flush(first, "a", output); result != Retry || stats.Pending != 700 {
		t.Fatalf("result %d, %+v", result, stats)
	}
	s.Flush(second, "a", output)
	s.Flush(first, "b", output)
	if result, _ := s.Flush(first, "a", output); result != OK {
		t.Fatalf("result %d", result)
	}
	expected := bytes.Join([][]byte{chunk(0, 300), second, first, chunk(300, 700)}, nil)
	if !bytes.Equal(output.stored, expected) {
		t.Errorf("stored %d bytes, not these %d", len(output.stored), len(expected))
	}
}

func TestOtherFailuresGetTheVerdictOfTheHTTPOutput(t *testing.T) {
	lost := &net.OpError{Op: "read", Err: syscall.ECONNRESET}
	for _, each := range []struct {
		output *service
		result Result
	}{
		{limited(0, Reply{Status: 401}, nil), Error},
		{limited(0, Reply{Status: 503}, nil), Retry},
		{limited(0, Reply{}, lost), Retry},
	} {
		result, stats := splitter(t, nil).Flush(chunk(0, 10), "tag", each.output)
		if result != each.result || stats.Requests != 1 || stats.Dropped+stats.Pending != 10 {
			t.Errorf("result %d, not %d; %+v", result, each.result, stats)
		}
	}
}

func TestOnlyTheRecordThatGetsA400IsLost(t *testing.T) {
	output := &service{answer: func(_ int, body []byte) (Reply, error) {
		if bytes.Contains(body, chunk(700, 1)) {
			return Reply{Status: 400}, nil
		}
		return Reply{}, nil
	}}
	_, stats := splitter(t, nil).Flush(chunk(0, 1000), "tag", output)
	if stats.Sent != 999 || stats.Dropped != 1 || len(output.stored) != 999*100 {
		t.Errorf("%+v, with %d bytes stored", stats, len(output.stored))
	}
}

type unformattable struct{ service }

func (*unformattable) Format([]byte) ([]byte, error) { return nil, errors.New("no") }

func TestRecordsThatCannotBeFormattedFailUnsent(t *testing.T) {
	output := &unformattable{}
	if result, _ := splitter(t, nil).Flush(chunk(0, 10), "tag", output); result != Error {
		t.Errorf("result %d", result)
	}
	if result, _ := splitter(t, nil).Flush(nil, "", output); result != OK {
		t.Errorf("result %d for an empty chunk", result)
	}
}

func TestWorkersShareASplitter(t *testing.T) {
	s := splitter(t, nil)
	var workers sync.WaitGroup
	for worker := 0; worker < 8; worker++ {
		workers.Add(1)
		go func(data []byte) {
			defer workers.Done()
			output := limited(10_000, Reply{Status: 413}, nil)
			if result, _ := s.Flush(data, "tag", output); result != OK || !bytes.Equal(output.stored, data) {
				t.Errorf("result %d, with %d bytes stored", result, len(output.stored))
			}
		}(chunk(worker*5000, 5000))
	}
	workers.Wait()
}

func TestABadSettingIsNamed(t *testing.T) {
	config := map[string]string{"split_max_body_size": "large"}
	_, err := New("http", func(key string) string { return config[key] })
	if err == nil || !strings.Contains(err.Error(), `"large" for split_max_body_size`) {
		t.Error(err)
	}
	if _, err := New("nowhere", nil); err == nil {
		t.Error("an unknown destination was accepted")
	}
}

// discard takes any body of up to a MiB, and keeps nothing.
type discard struct{}

func (discard) Format(records []byte) ([]byte, error) { return records, nil }

func (discard) Send(body []byte) (Reply, error) {
	if len(body) > 1<<20 {
		return Reply{Status: 413}, nil
	}
	return Reply{Status: 200}, nil
}

func BenchmarkFlush(b *testing.B) {
	for _, count := range []int{100, 20_000, 200_000} {
		b.Run(fmt.Sprint(count, " records"), func(b *testing.B) {
			s, data := splitter(b, nil), chunk(0, count)
			b.SetBytes(int64(len(data)))
			b.ResetTimer()
			for i := 0; i < b.N; i++ {
				if result, _ := s.Flush(data, "tag", discard{}); result != OK {
					b.Fatal(result)
				}
			}
		})
	}
}
