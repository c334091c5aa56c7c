# Compares instructions with CMSIS-NN's. Reads the specs, whose notes have its counts; then `nm -S -td` of the
# kernels' object; then QEMU's trace of counted.c, in which each line is an instruction and ends in its function.
#
# Fails if the geometric mean of the ratios is over `most_mean`, a ratio is over `most_ratio`, or a layer has
# more than `most_bytes` of code.
FNR == 1 { part++ }
part == 1 && match($0, "[0-9]+( instructions)? on " core "[,\"]") {
    split($0, quoted, "\"")
    names[++layers] = quoted[4]
    theirs[quoted[4]] = substr($0, RSTART) + 0
}
part == 2 && $3 ~ /^[tT]$/ {
    sub(/^poolc_cortex_m[0-9]+f?_/, "", $4)
    bytes[$4] += $2
}
part == 3 {
    if ($NF == "driver") layer = ""
    else if (layer == "") layer = $NF
    ours[layer]++
}
END {
    for (i = 1; i <= layers; i++) {
        name = names[i]
        ratio = ours[name] / theirs[name]
        printf "%-16s %8d instructions, %.2f of CMSIS-NN's, %5d bytes\n", name, ours[name], ratio, bytes[name]
        failed = failed || ratio == 0 || (most_ratio && ratio > most_ratio) || (most_bytes && bytes[name] > most_bytes)
        logs += log(ratio)
    }
    printf "geometric mean %.2f\n", exp(logs / layers)
    exit failed || exp(logs / layers) > most_mean
}
