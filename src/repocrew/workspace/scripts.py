"""The shell programs that move files into and out of a sandbox folder. They run only inside it.

A command may do anything to /work/.git and to the home, so these rely on neither. Objects come
from a second folder that commands cannot write, and the index in the home is only a cache.
"""

HISTORY = "/run/history"

# No conversion of any kind, whatever .gitattributes says.
_VERBATIM = "* -text -eol -filter -ident -working-tree-encoding"

_PRELUDE = f"""
set -euo pipefail
cache=$HOME/.cache/repocrew
export PATH=/usr/bin:/bin:$PATH HOME=/tmp LC_ALL=C GIT_CONFIG_NOSYSTEM=1
export GIT_DIR=/tmp/git GIT_WORK_TREE=/work
mkdir -p /tmp/git/{{objects,refs,info}}
echo 'ref: refs/heads/none' > /tmp/git/HEAD
echo '{_VERBATIM}' > /tmp/git/info/attributes
"""

_WITH_INDEX = f"""{_PRELUDE}
export GIT_OBJECT_DIRECTORY={HISTORY}/objects
ln -s {HISTORY}/exclude /tmp/git/info/exclude
if mkdir -p "$cache" && rm -rf "$cache/index.lock" && touch "$cache/writable"
then export GIT_INDEX_FILE=$cache/index
else export GIT_INDEX_FILE=/tmp/index
fi
read_tree() {{
    git read-tree --reset "$@" || {{ rm -rf "$GIT_INDEX_FILE" && git read-tree --reset "$@"; }}
}}
# Without other repositories, which git lists as folders.
new_files() {{ git ls-files -z --others --exclude-standard | sed -z '/\\/$/d'; }}
"""

RECEIVE_PACK = f"""{_PRELUDE}
mkdir -p objects && touch exclude
GIT_OBJECT_DIRECTORY=/work/objects git index-pack --stdin
"""
"""In the history folder: stores the pack on stdin."""

EXCLUDE = "cat >> exclude"
"""In the history folder: the patterns on stdin name files that never become edits."""

LAY_OUT = f"""{_WITH_INDEX}
base=$1 head=$2 files=$3
read_tree -u "$files"
new_files | xargs -0 rm -f --

index=$GIT_INDEX_FILE
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY
# Objects and refs stay, so that a stash lasts from one command to the next.
reset_repository() {{
    [ ! -L .git ] && mkdir -p .git &&
    find .git -mindepth 1 -maxdepth 1 ! -name objects ! -name refs ! -name logs \\
        ! -name packed-refs -exec rm -rf {{}} + &&
    git init -q --template= -b head && mkdir .git/info &&
    printf '[user]\\nname = sandbox\\nemail = sandbox@localhost\\n' >> .git/config &&
    echo {HISTORY}/objects > .git/objects/info/alternates &&
    cp /tmp/git/info/{{attributes,exclude}} .git/info && cp -p "$index" .git/index &&
    git update-ref refs/heads/base "$base" && git update-ref refs/heads/head "$head" &&
    git read-tree --reset head
}}
reset_repository || {{ chmod -Rf u+rwX .git || true; rm -rf .git && reset_repository; }}
"""
"""Makes the folder hold the tree `$3`, as a repository on branch `head` ($2) with `base` ($1)."""

LIST_UNTRACKED = f"""{_WITH_INDEX}
read_tree "$1"
git ls-files -z --others --directory --no-empty-directory
"""
"""Everything outside the tree `$1`, ignored or not; a wholly new folder as one entry."""

LIST_CHANGES = f"""{_WITH_INDEX}
read_tree "$1"
git update-index -q --ignore-submodules --refresh > /dev/null || true
changed() {{ git diff-files -z --name-only --ignore-submodules "$@"; }}
facts() {{ xargs -0r stat --printf "$1 %f %s %n\\\\0" --; }}
changed --diff-filter=D | xargs -0r printf 'deleted 0 0 %s\\0'
changed --diff-filter=d | facts changed
new_files | facts new
"""
"""How the folder differs from the tree `$1`: records of kind, hexadecimal mode, size and path."""

ARCHIVE = f"""{_PRELUDE}
tar --create --null --no-recursion --hard-dereference --ignore-failed-read --files-from=-
"""
"""The files named on stdin, as a tar archive. Links stay links."""

UNPACK = f"""{_PRELUDE}
export GIT_OBJECT_DIRECTORY=$cache
mkdir -p "$cache"
git index-pack --stdin
git read-tree --reset -u "$1"
rm -rf "$cache"
"""
"""Writes the tree `$1` from the pack on stdin, with no repository around it."""
