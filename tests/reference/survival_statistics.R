# Writes survival_statistics.json and its table: survfit's and concordance's answers. Run from this folder.
library(survival)
set.seed(5)
n <- 120
d <- data.frame(x = round(rnorm(n), 1), w = round(runif(n, 0.3, 3), 2), site = rep(1:24, 5))
d$arm <- rbinom(n, 1, plogis(0.6 * d$x))
death <- ceiling(rexp(n, exp(0.6 * d$x - 0.5 * d$arm) / 12))
end <- ceiling(runif(n, 0, 45))
d$time <- pmin(death, end)
d$status <- 1 + (death <= end)
d$start <- floor(d$time * runif(n) * rbinom(n, 1, 0.4))
write.csv(d, "../data/designs/followed.csv", row.names = FALSE)

statistics <- function(d, weights) {
  d$weights <- weights
  fit <- survfit(Surv(time, status) ~ 1, d, weights = weights)
  table <- summary(fit, rmean = 15.5)$table
  c(
    summary(fit, times = 10)$surv, table[["rmean"]], table[["median"]],
    concordance(Surv(time, status) ~ x, d, weights = weights, reverse = TRUE)$concordance
  )
}
by_arm <- function(weights) c(t(sapply(0:1, function(arm) statistics(d[d$arm == arm, ], weights[d$arm == arm]))))
e <- fitted(glm(arm ~ x, binomial, d))
late <- survfit(Surv(start, time, status) ~ 1, d[d$arm == 1, ], weights = w)
median_of <- function(status) summary(survfit(Surv(c(1, 2, 4, 8, 9, 11), status) ~ 1))$table[["median"]]

answers <- list(
  plain = by_arm(rep(1, n)), weights = by_arm(d$w), propensity = by_arm(ifelse(d$arm == 1, 1 / e, 1 / (1 - e))),
  fitted = concordance(Surv(time, status) ~ fitted(lm(status ~ x + w, d)), d, reverse = TRUE)$concordance,
  late = list(time = late$time[late$n.event > 0], survival = late$surv[late$n.event > 0]),
  on_a_half = c(median_of(c(1, 1, 1, 0, 1, 1)), median_of(c(1, 1, 1, 0, 0, 0)))
)
writeLines(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = 12), "survival_statistics.json")
