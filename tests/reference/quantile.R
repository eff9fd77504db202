# Writes quantile.json: quantreg's rq on simulated data, some of it tied. Run from this folder.
suppressMessages({library(quantreg); library(marginaleffects)})
set.seed(1)
n <- 240
d <- data.frame(x = round(rnorm(n), 4), z = round(rlnorm(n), 4), f = sample(4, n, TRUE), arm = rep(0:1, n / 2),
                g = sample(20, n, TRUE), w = round(runif(n, 0.2, 3), 3), k = sample(3, n, TRUE),
                year = sample(1990:2020, n, TRUE), o = round(rnorm(n), 3))
d$y <- with(d, round(1 + x + 0.5 * arm + (1 + z / 2) * rt(n, 3), 5))
d$ms <- with(d, round(20 + arm + rlnorm(n, 0.5, 0.7)))
d$count <- rpois(n, exp(0.3 * d$x))
d$revenue <- round(rbinom(n, 1, 0.2) * rlnorm(n), 2)
d$wild <- ifelse(d$g == 1, 1e12, d$y)

fit <- function(formula, tau, weights = NULL) {
  d$weights <- if (is.null(weights)) rep(1, n) else d[[weights]]
  formula <- as.formula(formula, environment())
  suppressWarnings(if (is.null(weights)) rq(formula, tau, d) else rq(formula, tau, d, weights = weights))
}
# rq's own rho, and so its AIC, leave the weights out.
rho <- function(found) sum((if (length(found$weights)) found$weights else 1) * resid(found) * (found$tau - (resid(found) < 0)))
loss <- function(formula, tau, weights = NULL) {
  list(formula = formula, quantile = tau, weights = weights, loss = rho(fit(formula, tau, weights)))
}
unique_fit <- function(formula, tau, weights = NULL) {
  found <- fit(formula, tau, weights)
  null <- fit(paste(sub("~.*", "", formula), "~ 1"), tau, weights)
  c(loss(formula, tau, weights),
    list(rows = unname(summary(found, se = "ker")$coefficients[, 1:3]), aic = if (is.null(weights)) AIC(found)[1],
         pseudo_r_squared = 1 - rho(found) / rho(null)))
}
tied <- expand.grid(
  formula = c("ms ~ arm", "ms ~ factor(f) * arm", "count ~ x + arm", "count ~ factor(g)", "revenue ~ x + arm",
              "arm ~ x + z", "ms ~ 1", "count ~ 0 + k + arm", "ms ~ year + I(year^2)"),
  tau = c(0.01, 0.5, 0.9), stringsAsFactors = FALSE)

crossed <- rq(y ~ x * arm + z, 0.7, d)
repeated <- d[rep(seq_len(n), d$k), ]
jsonlite::write_json(list(
  data = as.list(d),
  unique = list(unique_fit("y ~ x + z", 0.5), unique_fit("y ~ x * arm + log(z)", 0.13),
                unique_fit("y ~ x + z + factor(f)", 0.95, "w"), unique_fit("wild ~ x + z", 0.3)),
  tied = c(unname(Map(loss, tied$formula, tied$tau)), unname(Map(loss, tied$formula, 0.25, "k"))[1:9]),
  offset = unname(coef(rq(I(y - o) ~ x + z, 0.4, d))),
  counted = unname(coef(rq(y ~ x + z, 0.4, repeated))),
  predicted = unname(predict(crossed, data.frame(x = c(-1, 2), arm = c(0, 1), z = 1))),
  effects = c(avg_comparisons(crossed, variables = "arm", vcov = FALSE)$estimate,
              avg_slopes(crossed, variables = "x", vcov = FALSE)$estimate,
              avg_comparisons(crossed, variables = "arm", comparison = "ratioavg", vcov = FALSE)$estimate)
), "quantile.json", auto_unbox = TRUE, digits = 13, null = "null")
