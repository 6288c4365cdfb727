# Completes the `heed` command in bash, with bash-completion. The program says what may come next:
# first the kind of path, and then a word and its description on each line.
_heed() {
  local cur prev words cword paths word description
  _init_completion -n =: || return
  cur=${cur##*=}
  {
    read -r paths
    case $paths in
      files) _filedir ;;
      folders) _filedir -d ;;
      specs) _filedir heed ;;
    esac
    while IFS=$'\t' read -r word description; do
      [[ $word != "$cur"* ]] || COMPREPLY+=("$word")
    done
  } < <("${1/#\~\//$HOME/}" __complete "${words[@]:1:cword}" 2>/dev/null)
}
complete -F _heed heed
