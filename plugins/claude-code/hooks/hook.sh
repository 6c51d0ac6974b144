# Posts a hook's input to the server, and prints the reply. It never fails, and so never blocks.
# $1 is the kind of event. mem_universe/clients/hook_command.py makes the same call for `mem connect`.

# Claude Code must be able to write all of its input, also where this script has no use for it.
trap 'cat >/dev/null' EXIT

url=$CLAUDE_PLUGIN_OPTION_URL
token=$CLAUDE_PLUGIN_OPTION_TOKEN
# Cursor runs Claude Code's plugins too, without their settings.
[ -n "$url" ] && [ -n "$token" ] || exit 0

query=
if [ "$CLAUDE_PLUGIN_OPTION_CAPTURE" = true ]; then
  query='?client=claude-code&capture=1'
elif [ "$1" = answer ] || [ "$1" = compaction ]; then
  exit 0
fi

# Where `mem connect` has installed its hooks, those act and these do not. A journal must not go missing unsaid.
settings=${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json
if grep -qs ' mem-hook ' "$settings"; then
  if [ -n "$query" ] && [ "$1" = session_start ] && ! grep -qs 'capture=1' "$settings"; then
    echo '{"systemMessage": "mem keeps no journal: the hooks of `mem connect` take the place of this plugin. Run `mem disconnect claude-code`, or connect with --capture."}'
  fi
  exit 0
fi

# The git repository, with no credential. mem_universe/clients/git_header.py explains each step.
repository() (
  exec 2>/dev/null </dev/null
  export GIT_CEILING_DIRECTORIES="$HOME"
  t=$(git rev-parse --show-toplevel) || exit
  u=$(git config remote.origin.url || git ls-remote --get-url)
  case $u in *[?#\;]*@*|ext::*) u=;; esac
  u=${u##*@}
  printf "%s\000%s\000%s" "$t" "$(git rev-parse --git-common-dir)" "${u%%[?#\;]*}" | base64 | tr -d "\r\n"
)

case $url in
  *://127.* | *://localhost | *://localhost[:/]* | *://\[::1\]*) export no_proxy='*' ;;
esac

# curl reads the token from descriptor 3, since an argument shows in `ps`.
reply=$(curl -q -sfg -m 3 -H "Mem-Repository: $(repository)" -H Content-Type:application/json -H @/dev/fd/3 \
  --data-binary @- "$url/hook$query" 3<<END
Authorization: Bearer $token
END
) || exit 0

# Whatever a hook prints reaches the model, and a proxy's page must not.
case $reply in
  ??hookSpecificOutput*) printf %s "$reply" ;;
esac
exit 0
