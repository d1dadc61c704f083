#!/bin/sh
# bpftool on the object $1, without the ids and sizes that differ from one machine to the next.
set -eu
pins=/sys/fs/bpf/tried
plain() { sed -E 's/^[0-9]+:/ID:/; s/, duration.*//; s/ *(tag [0-9a-f]+|memlock [0-9]+B)//'; }

head -c 64 /dev/zero >frame
bpftool prog loadall "$1" $pins pinmaps ${pins}_maps
ls $pins
bpftool prog show pinned $pins/count | plain | sed -n 1p
bpftool map show pinned ${pins}_maps/tallies | plain | sed -n 1,2p
bpftool map update pinned ${pins}_maps/tallies key 1 0 0 0 value 5 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0
bpftool prog run pinned $pins/enter data_in frame | plain
bpftool map update pinned ${pins}_maps/stages key 0 0 0 0 value pinned $pins/count
bpftool prog run pinned $pins/enter data_in frame repeat 10 | plain
bpftool map dump pinned ${pins}_maps/tallies
bpftool prog run pinned $pins/grow data_in frame data_out grown | plain
od -An -tx1 -N8 grown
rm -r $pins ${pins}_maps
bpftool prog load "$1" $pins
bpftool prog run pinned $pins data_in frame | plain
rm $pins
