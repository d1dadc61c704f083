# Bash completion for kelp. Commands and options come from its own help, so they never go stale.

_kelp_words() {
	local kelp=$1 previous=$2

	if ((COMP_CWORD == 1)); then
		"$kelp" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
		echo --help --version
	elif [[ $3 == -* ]]; then
		"$kelp" "${COMP_WORDS[1]}" --help | sed -n 's/^  \(-.\)\{0,1\}[, ]*\(--[a-z-]*\).*/\1 \2/p'
	else
		case $previous in
		-i | --interface) echo any; ls /sys/class/net ;;
		-Q | --direction) echo in out inout ;;
		-y | --linktype) echo EN10MB LINUX_SLL LINUX_SLL2 RAW ;;
		-Z | --relinquish-privileges) compgen -u ;;
		--type) echo xdp tc socket raw ;;
		--liberties) echo name refuse allow ;;
		--engine) echo jit interp ;;
		--target) echo x86_64 arm64 ;;
		esac
	fi
}

_kelp() {
	mapfile -t COMPREPLY < <(compgen -W "$(_kelp_words "$1" "$3" "$2" 2>/dev/null)" -- "$2")
}

complete -o default -F _kelp kelp
