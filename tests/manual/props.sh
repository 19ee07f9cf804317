# What every scene can use. A scene starts in ~/claimcheck, which stands for a checkout.

export GIT_AUTHOR_NAME=Ada GIT_AUTHOR_EMAIL=ada@example.invalid
export GIT_COMMITTER_NAME=Ada GIT_COMMITTER_EMAIL=ada@example.invalid

# The binary is already built, so `cargo run … -- ARGUMENTS` only has to start it.
cargo() {
  [ "$1 $2 $3 $4" = "run --release -q --" ] && claimcheck "${@:5}"
}

# Makes ~/shop, an empty repository, and goes there.
new_project() {
  git init --quiet --initial-branch=main ~/shop
  cd ~/shop
  mkdir tests
  echo __pycache__/ > .gitignore
}

commit() {
  git add --all
  git commit --quiet --message "$1"
}

# `claims` prints its tables only to a terminal. And the hook gets time enough for any machine.
claimcheck() {
  case "$*" in
    "claims "*) NO_COLOR=1 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' claimcheck "$@" ;;
    "hook install claude") command claimcheck "$@" -- --budget 10m ;;
    *) command claimcheck "$@" ;;
  esac
}
