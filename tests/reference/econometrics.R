# Writes econometrics.json: instruments, two-way clusters and event studies on a simulated panel. Run from this folder.
suppressMessages({library(fixest); library(AER); library(sandwich)})
setFixest_notes(FALSE)
set.seed(2)
n <- 320
d <- data.frame(firm = sample(24, n, TRUE), year = sample(2001:2008, n, TRUE), g = sample(c("a", "b", "c"), n, TRUE),
                w = round(runif(n, 0.5, 3), 1), x = rnorm(n), z1 = rnorm(n), z2 = rnorm(n), z3 = rbinom(n, 1, 0.5))
shared <- rnorm(n) + rnorm(24)[d$firm] + rnorm(8)[d$year - 2000] / 2
d$state <- (d$firm - 1) %/% 4
d$x <- d$x + rnorm(24)[d$firm] / 2
d$d <- with(d, 0.8 * z1 + 0.5 * z2 + 0.3 * x + 0.5 * (g == "b") + shared / 2 + rnorm(n))
d$e <- with(d, 0.7 * z2 - z3 + shared / 3 + rnorm(n))
d$treated <- d$firm %% 2
d$period <- d$year - 2005
d$since <- ifelse(d$treated == 1, d$year - 2004 - d$firm %% 3, -1000)
d$y <- with(d, 1 + d - e / 2 + x + treated * (period >= 0) + shared * (1 + abs(z1) / 2))
d$event <- rbinom(n, 1, plogis(d$x + shared / 2))
d$count <- rpois(n, exp(d$x / 3 + shared / 3))
for (name in c("x", "z1", "z2", "d", "e", "y")) d[[name]] <- round(d[[name]], 3)
write.csv(d, "../data/designs/firms.csv", row.names = FALSE, quote = FALSE)

named <- function(values) as.list(setNames(values, sub("^fit_", "", names(values))))
instrumented <- function(formula, ivreg, weighted = FALSE) {
  d$own <- if (weighted) d$w else 1
  fit <- feols(as.formula(formula), d, weights = ~own, vcov = "iid", fixef.rm = "none", fixef.tol = 1e-10)
  # With dummies for the effects, on the projected terms: sandwich's own HC3 of ivreg takes other hat values.
  dense <- AER::ivreg(as.formula(ivreg), data = d, weights = own)
  projected <- model.matrix(dense, component = "projected")
  working <- lm(drop(projected %*% coef(dense)) + residuals(dense) ~ 0 + projected, weights = d$own)
  errors <- function(covariance) named(setNames(sqrt(diag(covariance)), names(coef(dense))))
  z <- model.matrix(dense, component = "instruments")
  x <- model.matrix(dense, component = "regressors")
  own <- which(!colnames(z) %in% colnames(x))
  strength <- function(covariance) sapply(setdiff(colnames(x), colnames(z)), function(name) {
    stage <- lm(x[, name] ~ 0 + z, weights = d$own)
    b <- coef(stage)[own]
    drop(b %*% solve(covariance(stage)[own, own], b)) / length(own)
  }, simplify = FALSE)
  list(formula = formula, weighted = weighted, estimates = named(coef(fit)), classical = named(se(fit)),
       hc3 = errors(vcovHC(working)), cr1 = errors(vcovCL(working, d$firm, type = "HC1")),
       r_squared = summary(dense)$r.squared, wald = summary(dense)$waldtest[1],
       f_hc3 = strength(vcovHC), f_cr1 = strength(function(stage) vcovCL(stage, d$firm, type = "HC1")))
}

two_way <- function(formula, model = "linear", family = gaussian) {
  fit <- glm(as.formula(formula), family, d, control = list(epsilon = 1e-13))
  list(formula = formula, model = model, errors = named(sqrt(diag(vcovCL(fit, ~firm + year, type = "HC1")))))
}

fixest <- function(formula) {
  fit <- feols(as.formula(formula), d, vcov = "iid", fixef.rm = "none", fixef.tol = 1e-10)
  list(formula = formula, estimates = named(coef(fit)), classical = named(se(fit)))
}
study <- feols(y ~ i(period, treated, ref = -1) | year + g, d, fixef.tol = 1e-10)
dummies <- lm(y ~ factor(year) + g + model.matrix(study), d)
earlier <- grep("period::-", names(coef(dummies)))

jsonlite::write_json(list(
  instrumented = list(
    instrumented("y ~ x | d ~ z1", "y ~ x + d | x + z1"),
    instrumented("y ~ 1 | d ~ z1 + z2 + g", "y ~ d | z1 + z2 + g", TRUE),
    instrumented("y ~ 0 + x | d ~ z1", "y ~ 0 + x + d | 0 + x + z1"),
    instrumented("y ~ x * g | d + e ~ z1 + z2 + z3", "y ~ x * g + d + e | x * g + z1 + z2 + z3", TRUE),
    instrumented("y ~ x + factor(year) | d ~ poly(z1, 2)", "y ~ x + factor(year) + d | x + factor(year) + poly(z1, 2)"),
    instrumented("y ~ x | year | d ~ z1", "y ~ x + factor(year) + d | x + factor(year) + z1", TRUE),
    instrumented("y ~ 1 | year + g | d + e ~ z1 + z3", "y ~ factor(year) + g + d + e | factor(year) + g + z1 + z3")),
  two_way = list(two_way("y ~ x + treated"), two_way("event ~ x", "logistic", binomial),
                 two_way("count ~ x + z1", "poisson", poisson)),
  fixest = lapply(c(
    "y ~ x | state^year", "y ~ x | state^year^g", "y ~ x + d | firm + g^year", "y ~ i(year)", "y ~ 0 + i(g)",
    "y ~ i(year) | firm", "y ~ i(g, x)", "y ~ i(period, ref = -1) + x", "y ~ i(period, treated, ref = -1) | firm + year",
    "y ~ i(period, treated == 1, -1) | firm + year", "y ~ i(since, ref = c(-1, -1000)) | firm + year",
    "y ~ i(since, treated, ref = -1) | firm + year", "y ~ i(period, g, ref = 0)", "y ~ i(g, ref = 'b'):x",
    "y ~ i(year, ref = TRUE)"), fixest),
  earlier = drop(coef(dummies)[earlier] %*% solve(vcovHC(dummies)[earlier, earlier], coef(dummies)[earlier]))
), "econometrics.json", auto_unbox = TRUE, digits = 11)
