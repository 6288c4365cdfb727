# Completes the `heed` command in fish. The program says what may come next: first the kind of path,
# and then a word and its description on each line.
function __heed_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l token (commandline --current-token --cut-at-cursor)
    set -l program (string replace -r '^~/' $HOME/ -- $words[1])
    set -l answer ($program __complete $words[2..] "$token" 2>/dev/null)
    set -l parts (string match -r '^(.*=|)(.*)' -- "$token")
    set -l offers $answer[2..]
    switch "$answer[1]"
        case files
            set -a offers (__fish_complete_path $parts[3])
        case folders
            set -a offers (__fish_complete_directories $parts[3] '')
        case specs
            set -a offers (__fish_complete_path $parts[3] | string match -r '^[^\t]*(?:/|\.heed)(?=\t|$)')
    end
    string join -- \n $parts[2]$offers
end
complete --command heed --no-files --arguments '(__heed_complete)'
