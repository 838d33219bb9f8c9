"""The shell programs that move files into and out of a sandbox folder. They run only inside it.

A command may do anything to /work/.git and to the home, so the scripts rely on neither. Their own
repository is a second folder, which commands can only read.
"""

HISTORY = "/run/history"

# The attributes switch off every conversion, whatever .gitattributes says.
_PRELUDE = f"""
set -euo pipefail
export PATH=/usr/bin:/bin:$PATH HOME=/tmp LC_ALL=C GIT_CONFIG_NOSYSTEM=1
export GIT_DIR={HISTORY} GIT_WORK_TREE=/work
if [ ! -e {HISTORY}/HEAD ]; then
    mkdir -p {HISTORY}/{{objects,refs,info}} && touch {HISTORY}/info/exclude
    echo '* -text -eol -filter -ident -working-tree-encoding' > {HISTORY}/info/attributes
    echo 'ref: refs/heads/unborn' > {HISTORY}/HEAD
fi
rm -f {HISTORY}/index.lock
# git lists a nested repository as a folder, which is dropped here.
new_files() {{ git ls-files -z --others --exclude-standard | sed -z '/\\/$/d'; }}
"""

RECEIVE_PACK = f"""{_PRELUDE}
git index-pack --stdin
"""

UNPACK = f"""{RECEIVE_PACK}
git read-tree --reset -u "$1"
"""
"""Writes the tree `$1` from the pack on stdin, with no repository around it."""

SYNC = f"""{_PRELUDE}
base=$1 head=$2 unedited=$3 files=$4 history=$(cat)
# A restored folder's files have new inodes, and would otherwise all be written again.
git update-index -q --ignore-submodules --refresh > /dev/null || true
git read-tree --reset -u "$files"
new_files | xargs -0 rm -f --

unset GIT_DIR GIT_WORK_TREE
# Objects and refs stay, so that a stash lasts from one command to the next.
reset_repository() {{
    [ ! -L .git ] && mkdir -p .git &&
    find .git -mindepth 1 -maxdepth 1 ! -name objects ! -name refs ! -name logs \\
        ! -name packed-refs -exec rm -rf {{}} + &&
    git init -q --template= -b head &&
    printf '[user]\\nname = sandbox\\nemail = sandbox@localhost\\n' >> .git/config &&
    echo {HISTORY}/objects > .git/objects/info/alternates &&
    cp -rp {HISTORY}/info {HISTORY}/index .git &&
    sed -n 's/^shallow //p' <<< "$history" > .git/shallow &&
    find .git/shallow -empty -delete &&
    git update-ref refs/heads/base "$base" && git update-ref refs/heads/head "$head" &&
    sed -n '/^update /p' <<< "$history" | git update-ref --stdin &&
    git read-tree --reset "$unedited"
}}
reset_repository || {{
    [ -L .git ] || chmod -Rf u+rwX .git || true
    rm -rf .git && reset_repository
}}
"""
"""Makes the folder a repository with the branches `base` ($1) and `head` ($2), checked out.

The index holds the tree $3 and the files are those of $4. Each line of stdin is `shallow COMMIT`,
or `update REF OBJECT` for a tag.
"""

EXCLUDE = f"""{_PRELUDE}
cat >> {HISTORY}/info/exclude
"""
"""The patterns on stdin name files that never become edits."""

LIST_UNTRACKED = f"""{_PRELUDE}
git ls-files -z --others --directory --no-empty-directory
"""
"""Lists the files that `SYNC` did not write, even ignored ones. A new folder is one entry."""

LIST_CHANGES = f"""{_PRELUDE}
# The index is still as it was written before the command, so its time tells what is new.
git ls-files -z --stage | sed -zn 's|^160000 [^\\t]*\\t|./|p' | while IFS= read -rd '' path; do
    [ -d "$path" ] && [ -z "$(find "$path" -mindepth 1 -cnewer {HISTORY}/index -print -quit)" ] ||
        printf 'submodule 0 0 %s\\0' "$path"
done
git ls-files -z --others --exclude-standard | sed -zn 's|^\\(.*\\)/$|repository 0 0 ./\\1|p'
git update-index -q --ignore-submodules --refresh > /dev/null || true
changed() {{ git diff-files -z --name-only --ignore-submodules "$@"; }}
facts() {{ sed -z 's|^|./|' | xargs -0r stat --printf "$1 %f %s %n\\\\0"; }}
changed --diff-filter=D | xargs -0r printf 'deleted 0 0 ./%s\\0'
changed --diff-filter=d | facts changed
new_files | facts new
"""
"""Lists what differs from the tree that `SYNC` wrote: kind, hexadecimal mode, size and path."""

ARCHIVE = f"""{_PRELUDE}
tar --create --null --no-recursion --hard-dereference --ignore-failed-read --files-from=-
"""
"""The files named on stdin, as a tar archive. Links stay links."""
