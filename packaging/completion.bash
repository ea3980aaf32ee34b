# Completion for weir and weirctl. The words come from the programs themselves.
# shellcheck shell=bash

_weir_flags() {
	"$1" --help | grep -oE '(^| )--?[A-Za-z][a-z-]*'
}

_weir() {
	local words=
	case $3 in
	-i) words=$(ls /sys/class/net) ;;
	-k) words='all none' ;;
	--dialect) words='suricata snort2 snort3' ;;
	--set) words=$("$1" --list-settings | grep -oE '^[a-z][^ ]*') ;;
	*) [[ $2 == -* ]] && words=$(_weir_flags "$1") ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}

_weirctl() {
	local words=
	if [[ $3 == reload || $3 == promote ]]; then
		words=--force
	elif [[ $3 == try && $2 == -* ]]; then
		words='--report --stop'
	elif [[ $2 == -* ]]; then
		words=$(_weir_flags "$1")
	elif [[ $3 != -s && $3 != --socket && $3 != try && $3 != --pcap ]]; then
		words=$({ "$1" --help && "$1" help; } 2>/dev/null | grep -oE '^ {0,2}[a-z][a-z-]*')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}

complete -o default -F _weir weir
complete -o default -F _weirctl weirctl
