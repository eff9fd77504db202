# Writes collation.json: labels in R's order. Run from this folder with LC_ALL=en_US.UTF-8.
stopifnot(Sys.getlocale("LC_COLLATE") == "en_US.UTF-8", capabilities("ICU"))
set.seed(1)
characters <- c(strsplit(intToUtf8(32:126), "")[[1]], strsplit("éèêÉäÄöøØåñçßæœłš€£–°дДαΩ中", "")[[1]])
draw <- function(from, count) replicate(count, paste(sample(from, sample(4, 1), TRUE), collapse = ""))
labels <- unique(c(characters, draw(characters, 500), draw(strsplit("aAeEéÉèsß -1", "")[[1]], 400)))
jsonlite::write_json(sort(labels), "collation.json")
