# shellcheck shell=bash
# Runs work that only computes, such as a compiler, so that it yields to tests that watch the clock.

# at_niceness N CMD...: Linux compares niceness only within a session, and shares the processors equally between
# sessions (see "The autogroup feature" in sched(7)). Each lab guest is a session. So the command gets a session of
# its own, and the session gets the niceness too. A terminal's Ctrl-C does not reach that session: this passes it on.
at_niceness() (
  set +m # so that the child leads no process group, and setsid need not fork
  # shellcheck disable=SC2016
  setsid sh -c '{ echo "$0" >/proc/self/autogroup; } 2>/dev/null; exec nice -n "$0" "$@"' "$@" <&0 &
  trap 'kill -TERM -- -$! 2>/dev/null; wait; exit 143' INT TERM HUP
  wait $!
)
