# Writes these files with R, haven and LibreOffice, and expected.json from the same values. Run from this folder.
library(haven)
d <- data.frame(
  x = c(1.5, NA, 3, 0.1),
  count = c(1L, 2L, NA, 100000L),
  town = c("Łódź", NA, "Köln", "Łódź"),
  size = factor(c("small", "large", NA, "small"), c("small", "unused", "large")),
  day = as.Date(c("2020-02-29", NA, "1959-12-31", "9999-12-31")),
  stamp = as.POSIXct(c("2020-01-01 12:00:00", "1999-12-31 18:00:00", NA, "1970-01-01 00:00:00"), tz = "UTC"),
  spent = hms::hms(c(21600, 194400, NA, 0))
)
jsonlite::write_json(list(
  x = d$x, count = d$count, town = d$town, size = d$size, day = as.numeric(d$day),
  stamp = as.numeric(d$stamp) / 86400, spent = as.numeric(d$spent) / 86400
), "expected.json", na = "null", digits = NA)

saveRDS(d, "table.rds")
saveRDS(d, "version-2.rds", version = 2, compress = "xz")
saveRDS(tibble::as_tibble(d), "ascii.rds", ascii = TRUE)
write_sav(d, "table.sav")
write_sav(d, "compressed.sav", compress = "zsav")
write_dta(d[names(d) != "spent"], "table.dta")
plain <- transform(d, size = as.character(size))
write_xpt(plain, "table.xpt", name = "T")
write_xpt(plain, "version-5.xpt", version = 5, name = "T")
write_sas(plain, "table.sas7bdat")

answers <- data.frame(
  vote = labelled_spss(c(2, 1, 9, 5), c(no = 1, yes = 2, maybe = 5, refused = 9), na_values = 9),
  age = labelled_spss(c(30, 998, 999, 41), c(unknown = 998), na_range = c(998, 999)),
  sex = labelled_spss(c("m", "f", "x", "m"), c(man = "m", woman = "f"), na_values = "x")
)
write_sav(answers, "answers.sav")
saveRDS(answers, "answers.rds")
leap <- data.frame(when = structure(as.numeric(as.Date("2020-01-01") - as.Date("1960-01-01")) * 86400000 + 27000, format.stata = "%tC"))
write_dta(leap, "leap-seconds.dta")
old <- data.frame(town = c("Москва", "Казань", "Омск"), size = factor(c("mid", "low", "mid")))
foreign::write.dta(old, "old-utf-8.dta")
foreign::write.dta(transform(old, town = iconv(town, "UTF-8", "CP1251")), "old-cp1251.dta")

odd <- data.frame(x = 1:3, row.names = c("a", "b", "c"))
odd$scaled <- scale(odd$x)
odd$nested <- list(1, "a", quote(stop("never run")))
odd$ok <- c(TRUE, NA, FALSE)
odd$local <- as.POSIXct(c("2022-01-31 23:30", "2022-02-01 00:30", "2022-07-01 00:30"), tz = "Europe/Paris")
odd$unzoned <- as.POSIXct(c("2022-01-31", "2022-02-01", "2022-02-02"))
odd$period <- lubridate::hm(c("6:00", "1:30", "36:00"))
odd$duration <- lubridate::dhours(c(6, 1.5, 36))
odd$unlabelled <- labelled_spss(c(10, -99, 998), na_values = -99, na_range = c(998, 999))
saveRDS(odd, "odd.rds")
saveRDS(lm(mpg ~ wt, mtcars[1:3, ])$coefficients, "no-frame.rds")

writeLines(enc2utf8(c(
  "x,count,town,size,day,stamp,spent", "1.5,1,Łódź,small,2020-02-29,2020-01-01 12:00:00,6:00:00",
  ",2,,large,,1999-12-31 18:00:00,54:00:00", "3,,Köln,,1959-12-31,,", "0.1,100000,Łódź,small,9999-12-31,1970-01-01 00:00:00,0:00:00"
)), "table.csv", useBytes = TRUE)
for (format in c("xlsx", "xls", "ods"))
  system(paste("env -u LD_LIBRARY_PATH soffice --headless --infilter=CSV:44,34,76,1,,1033,false,true --convert-to", format, "table.csv"))
