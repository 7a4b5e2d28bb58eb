# Runs on the node, in any POSIX shell with coreutils or BusyBox. It reads one request a line, runs
# it, and answers with the request's output and then a line "upstreamsctl:STATUS".
umask 077
export LC_ALL=C

sum() {
	if [ -e "$1" ]; then sha256sum <"$1" | cut -d ' ' -f 1; fi
}

# get PATH
get() {
	[ -e "$1" ] || return 44
	[ -f "$1" ] || { echo "not a regular file" && return 1; }
	base64 <"$1"
}

# exists PATH
exists() {
	[ -e "$1" ] && return
	# A folder that we may not look into must not pass for a missing one.
	said=$(ls -d "$1" 2>&1)
	case $said in *"No such file"*) return 44 ;; esac
	echo "$said"
	return 1
}

# public COMMAND...: everybody may read what it makes.
public() {
	(umask 022 && "$@")
}

# create PATH
create() {
	public mkdir -p "$(dirname "$1")" && mkdir -p "$1"
}

# backup PATH SUFFIX: a link needs no free space and is never half written.
backup() {
	[ -n "$2" ] && [ -e "$1" ] || return 0
	name=$1$2
	while [ -e "$name" ]; do name=$name+; done
	ln "$1" "$name"
}

# unchanged PATH SUM
unchanged() {
	[ "$(sum "$1")" = "$2" ] || { echo "it was changed by someone else while this command ran" && return 1; }
}

# put PATH DRAFT SIZE SUM OLD_SUM SUFFIX, followed by SIZE bytes, which are read whatever happens.
put() {
	head -c "$3" | { cat >"$2" || { cat >/dev/null && false; }; } &&
		{ [ "$(sum "$2")" = "$4" ] || { echo "it arrived incomplete" && false; }; } &&
		sync "$2" && unchanged "$1" "$5" && backup "$1" "$6" && mv -f "$2" "$1" && return
	rm -f "$2"
	return 1
}

# remove PATH OLD_SUM SUFFIX
remove() {
	unchanged "$1" "$2" && backup "$1" "$3" && rm -f "$1"
}

# sweep PREFIX
sweep() {
	rm -f "$1"*
}

# lock PATH: the lock is on the folder itself, so it leaves no file, and it ends with this shell.
lock() {
	command exec 9<"$1" || return
	# A command that was killed a moment ago may still be letting go.
	flock -n 9 || { sleep 1 && flock -n 9; } ||
		{ echo "another upstreamsctl is working on it, or the same server was given twice" && return 1; }
}

for tool in base64 flock sha256sum; do
	command -v $tool >/dev/null || { echo "$tool is not installed" >&2 && exit 1; }
done
printf '\nupstreamsctl:0\n'
while IFS= read -r request; do
	case $request in
	lock\ *) eval "$request" 2>&1 ;;
	*) said=$(eval "$request" 2>&1) ;;
	esac
	printf '%s\nupstreamsctl:%d\n' "$said" $?
	said=
done
