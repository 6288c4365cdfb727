#compdef heed
# Completes the `heed` command in zsh. The program says what may come next: first the kind of path,
# and then a word and its description on each line.
_heed() {
  local -a answer offers
  local failed=1
  answer=("${(@f)$(${~words[1]} __complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  offers=("${(@)answer[2,-1]/$'\t'/:}")
  compset -P '*='
  _describe heed offers && failed=0
  case $answer[1] in
    files) _files && failed=0 ;;
    folders) _files -/ && failed=0 ;;
    specs) _files -g '*.heed(-.)' && failed=0 ;;
  esac
  return failed
}

# This file is either loaded from $fpath, as the function's body, or sourced.
if [[ $funcstack[1] == _heed ]]; then _heed "$@"; else compdef _heed heed; fi
