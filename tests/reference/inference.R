# Writes inference.json: sandwich's errors, boot.ci's intervals and Burg's fit. Run from this folder.
set.seed(1)
d <- data.frame(x = round(rlnorm(40), 3), z = round(rnorm(40), 3), w = sample(1:4, 40, TRUE),
                g = sample(letters[1:7], 40, TRUE))
d$y <- round(1 + d$x + rnorm(40) * d$x, 3)
errors <- function(fit) list(
  HC3 = unname(sqrt(diag(sandwich::vcovHC(fit, type = "HC3")))),
  CR1 = unname(sqrt(diag(sandwich::vcovCL(fit, cluster = d$g, type = "HC1"))))
)

slope <- function(d, i) {
  fit <- lm(y ~ x + z, d[i, ])
  c(coef(fit)[["x"]], sandwich::vcovHC(fit, type = "HC3")["x", "x"])
}
b <- boot::boot(d, slope, 999)
left_out <- sapply(1:40, function(i) slope(d, -i)[1])
influence <- mean(left_out) - left_out
ci <- boot::boot.ci(b, 0.9, L = influence)
ends <- function(row) tail(c(row), 2)

series <- round(c(arima.sim(list(ar = c(0.5, 0.3)), 200)), 3)
burg <- ar.burg(series, order.max = 20, demean = FALSE)

jsonlite::write_json(list(
  data = as.list(d), plain = errors(lm(y ~ x + z, d)), weighted = errors(lm(y ~ x + z, d, weights = w)),
  boot = list(t0 = b$t0, t = b$t[, 1], variances = b$t[, 2], influence = influence, normal = ends(ci$normal),
              basic = ends(ci$basic), percentile = ends(ci$percent), bca = ends(ci$bca),
              studentized = ends(ci$student)),
  burg = list(series = series, order = burg$order, partials = c(burg$partialacf)[seq_len(burg$order)],
              correlations = unname(ARMAacf(burg$ar, lag.max = 29)))
), "inference.json", digits = 11, auto_unbox = TRUE)
