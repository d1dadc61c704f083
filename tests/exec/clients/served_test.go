// A test of served.bpf.c as users write them, on cilium/ebpf. SERVED names the object.
package clients

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/perf"
	"github.com/cilium/ebpf/ringbuf"
	"github.com/cilium/ebpf/rlimit"
)

const xdpDrop, xdpPass, xdpTx = 1, 2, 3

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T) *ebpf.Collection {
	must(t, rlimit.RemoveMemlock())
	collection, err := ebpf.LoadCollection(os.Getenv("SERVED"))
	must(t, err)
	t.Cleanup(collection.Close)
	return collection
}

func run(t *testing.T, program *ebpf.Program, wanted uint32) {
	t.Helper()
	verdict, _, err := program.Test(make([]byte, 64))
	must(t, err)
	if verdict != wanted {
		t.Fatalf("the verdict is %d, not %d", verdict, wanted)
	}
}

func TestTailCallAndMaps(t *testing.T) {
	t.Parallel()
	c := load(t)
	run(t, c.Programs["enter"], xdpPass)
	must(t, c.Maps["stages"].Put(uint32(0), c.Programs["count"]))
	run(t, c.Programs["enter"], xdpDrop)
	_, _, err := c.Programs["enter"].Benchmark(make([]byte, 64), 99, nil)
	must(t, err)
	var key uint32
	var tally struct{ Packets, Bytes uint64 }
	if !c.Maps["tallies"].Iterate().Next(&key, &tally) || key != 1 || tally.Bytes != 6400 {
		t.Fatalf("interface %d has %+v", key, tally)
	}
}

func TestRingBuffer(t *testing.T) {
	t.Parallel()
	c := load(t)
	reader, err := ringbuf.NewReader(c.Maps["sightings"])
	must(t, err)
	defer reader.Close()
	go c.Programs["report"].Test(make([]byte, 60))
	record, err := reader.Read()
	must(t, err)
	if !bytes.Equal(record.RawSample, []byte{60, 0, 0, 0, 0, 0, 0, 0}) {
		t.Fatalf("the record is %v", record.RawSample)
	}
}

func TestPerfArray(t *testing.T) {
	t.Parallel()
	c := load(t)
	reader, err := perf.NewReader(c.Maps["samples"], 4096)
	must(t, err)
	defer reader.Close()
	run(t, c.Programs["sample"], 0)
	record, err := reader.Read()
	must(t, err)
	if len(record.RawSample) != 12 || record.RawSample[0] != 1 {
		t.Fatalf("the sample is %v", record.RawSample)
	}
}

func TestPins(t *testing.T) {
	t.Parallel()
	folder, err := os.MkdirTemp("/sys/fs/bpf", "test")
	must(t, err)
	must(t, load(t).Programs["report"].Pin(filepath.Join(folder, "report")))
	pinned, err := ebpf.LoadPinnedProgram(filepath.Join(folder, "report"), nil)
	must(t, err)
	defer pinned.Close()
	run(t, pinned, xdpTx)
	must(t, os.RemoveAll(folder))
}

func TestProbes(t *testing.T) {
	t.Parallel()
	must(t, features.HaveProgramHelper(ebpf.XDP, asm.FnXdpAdjustHead))
	if err := features.HaveProgramHelper(ebpf.XDP, asm.FnSkbPullData); !errors.Is(err, ebpf.ErrNotSupported) {
		t.Fatalf("XDP has a helper of tc's: %v", err)
	}
}
