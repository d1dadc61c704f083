# What the scripts share. They run from the top of the source, with the build folder in $build.

# Each target with its share of the time.
shares=(program=15 assembly=2 elf=3 instructions=2 classic=1 listing=1 expression=1 words=1 capture=1 maps=1
	skim=1 packet=1 dump=1 flows=1 streams=2 api=1 replies=1 rules=1 list=1 strings=1 sharing=1
	prefixes=1 saved=2 frozen=2 sequence=1 served=1)
targets=("${shares[@]%=*}")

# These let AFL++ run on any system as it is, and take up its output folder again.
export AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_NO_AFFINITY=1 AFL_NO_UI=1
export AFL_AUTORESUME=1 AFL_FAST_CAL=1 AFL_CMPLOG_ONLY_NEW=1
export AFL_NO_CRASH_README=1 AFL_DISABLE_TRIM=1 AFL_SYNC_TIME=5

# driver BUILD ARGS...
driver() {
	"$build/fuzz/$1/fuzz/kelp-fuzz" "${@:2}"
}

# make_seeds TARGET FOLDER
make_seeds() {
	local file n
	mkdir -p "$2"
	for file in fuzz/{seeds,regressions}/"$1"/*; do
		[[ ! -f $file ]] || cp "$file" "$2"
	done
	case $1 in
	program | classic | skim | packet | expression | rules | flows | streams | strings | prefixes | sharing | saved | frozen | sequence | served | api | replies)
		for n in {1..32}; do "$build/fuzz/kelp-fuzz" noise "$n" >"$2/$n"; done
		;;
	assembly)
		for n in 8 16 24 32; do
			"$build/fuzz/kelp-fuzz" noise $n | "$build/fuzz/kelp-fuzz" show program - >"$2/$n.s"
		done
		;;
	instructions)
		for file in fuzz/seeds/assembly/plain_*.s; do
			"$build/kelp" asm "$file" -o "$2/code.bin"
			head -c 8 /dev/zero | cat - "$2/code.bin" >"$2/${file##*/}.bin"
		done
		rm "$2/code.bin"
		;;
	elf)
		for file in "$build"/{tests/progs,tests/progs/*,examples}/*.bpf.o; do
			llvm-strip --strip-debug -o "$2/${file##*/}" "$file"
		done
		;;
	esac
}

# fuzz TARGET BUILD SECONDS SEEDS OUTPUT INSTANCE
fuzz() (
	options=(-G 65536)
	case $1 in
	program) export AFL_CUSTOM_MUTATOR_ONLY=1 ;&
	instructions) export AFL_CUSTOM_MUTATOR_LIBRARY=$build/fuzz/mutator.so KELP_FUZZ_TARGET=$1 ;;
	assembly | elf | capture | maps) options+=(-c "$build/fuzz/cmplog/fuzz/kelp-fuzz") ;;
	esac
	export ASAN_OPTIONS=abort_on_error=1:symbolize=0:leak_check_at_exit=0:allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=16
	exec afl-fuzz -i "$4" -o "$5" -S "$6" -V "$3" -t 10000 "${options[@]}" -- \
		"$build/fuzz/$2/fuzz/kelp-fuzz" serve "$1"
)
