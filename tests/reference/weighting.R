# Writes weighting.json: propensity weights by hand, survey's raking, fpc and replicate weights, and an
# imputation for staggered adoption, on two simulated tables. Run from this folder.
suppressMessages(library(survey))
set.seed(1)
save <- function(rows, name) write.csv(rows, file.path("..", "data", "designs", name), row.names = FALSE, quote = FALSE, na = "")
exactly <- list(epsilon = 1e-14, maxit = 200)

n <- 240
d <- data.frame(x = round(runif(n, 1, 5), 2), z = round(rnorm(n), 2), g = sample(c("a", "b"), n, TRUE),
                region = sample(c("east", "north", "south"), n, TRUE), firm = rep(1:24, each = 10), s = rep(1:3, each = 80))
d$w <- round(runif(n, 5, 15) * exp(0.3 * d$z), 1)
d$t <- rbinom(n, 1, plogis(-1.2 + 0.35 * d$x + ifelse(d$g == "a", 0.8, -0.3) * d$z))
eta <- with(d, -1 + 0.25 * x + 0.3 * z^2 + 0.5 * t + 0.3 * t * z + 0.3 * (region == "east"))
d$y <- round(5 + 2 * eta + rnorm(n) + rnorm(24, sd = 0.5)[d$firm], 3)
d$event <- rbinom(n, 1, plogis(eta))
d$cost <- round(rgamma(n, 3, 3 / exp(eta)), 2) + 0.01
d$m <- replace(d$y, runif(n) < plogis(-2 + d$z * d$t), NA)
d$people <- c(100, 160, 400)[d$s]
d$firms <- c(10, 16, 40)[d$s]
save(d, "observed.csv")

# Propensity weights. `own` are the sampling weights, and `both` those times the propensity's.
weigh <- function(rows, target = "all", own = rows$w) {
  rows$own <- own
  e <- fitted(glm(t ~ x + z, quasibinomial, rows, weights = own / mean(own), control = exactly))
  tilt <- switch(target, all = 1, treated = e, overlap = e * (1 - e))
  rows$both <- rows$own * tilt / ifelse(rows$t == 1, e, 1 - e)
  rows$over <- rows$own * switch(target, all = 1, treated = rows$t, overlap = tilt)
  rows
}
by_arm <- function(rows, f) sapply(0:1, function(arm) f(rows[rows$t == arm, ]))
gap <- function(rows, name, weights = "both") diff(by_arm(rows, function(r) weighted.mean(r[[name]], r[[weights]])))
lowest <- function(rows, p) with(rows[order(rows$y), ], y[cumsum(both) / sum(both) >= p][1])
balance <- function(rows, weights) sapply(c("x", "z"), function(name) {
  variances <- by_arm(rows, function(r) coef(svyvar(reformulate(name), svydesign(~1, weights = ~own, data = r))))
  gap(rows, name, weights) / sqrt(mean(variances))
}, simplify = FALSE)
robust <- function(rows, formula, family, among = TRUE) {
  rows$scaled <- rows$both / mean(rows$both)
  fit <- glm(formula, family, rows, weights = scaled, control = exactly)
  rows$left <- residuals(fit, "response")
  rows <- rows[among, ]
  sapply(0:1, function(arm) weighted.mean(predict(fit, transform(rows, t = arm), "response"), rows$over)) +
    by_arm(rows, function(r) weighted.mean(r$left, r$both))
}
propensity <- list()
for (target in c("all", "treated", "overlap")) for (weighted in c(FALSE, TRUE)) {
  rows <- weigh(d, target, if (weighted) d$w else 1)
  propensity[[length(propensity) + 1]] <- list(
    target = target, weighted = weighted, terms = unname(coef(lm(y ~ t + x, rows, weights = both))),
    derived = c(gap(rows, "y"), diff(by_arm(rows, function(r) lowest(r, 0.75)))),
    before = balance(rows, "own"), after = balance(rows, "both"),
    sizes = by_arm(rows, function(r) sum(r$both)^2 / sum(r$both^2)),
    logistic = robust(rows, event ~ t + x, quasibinomial), probit = robust(rows, event ~ t + x, quasibinomial("probit")),
    gamma = robust(rows, cost ~ t + x, Gamma("log")))
}
grouped <- do.call(rbind, lapply(split(d, d$g), weigh))
chosen <- list(
  complete = gap(weigh(d[!is.na(d$m), ]), "m"), complete_of_y = gap(weigh(d[!is.na(d$m), ]), "y"),
  subset = gap(weigh(d[d$x > 2, ]), "y"), by = unname(sapply(split(grouped, grouped$g), gap, "y")),
  effects_by = unname(sapply(c("a", "b"), function(level) diff(robust(grouped, cost ~ t + x, Gamma("log"), grouped$g == level)))))

# Surveys: a mean, a ratio, and a linear and a logistic slope.
figures <- function(design) {
  each <- list(svymean(~y, design), svyratio(~cost, ~x, design), svyglm(y ~ x, design),
               svyglm(event ~ x, design, family = quasibinomial, control = exactly))
  list(estimates = sapply(each, function(f) unname(tail(coef(f), 1))), errors = sapply(each, function(f) unname(tail(c(SE(f)), 1))))
}
rake <- function(design) calibrate(design, ~region + x, c(2600, 900, 1000, 8200), calfun = "raking", epsilon = 1e-12)
raked <- rake(svydesign(~1, weights = ~w, data = d))
calibrated <- list(
  whole = figures(raked), domain = figures(subset(raked, z > 0)), total = unname(coef(svytotal(~y, raked))),
  missing = unname(coef(svymean(~m, raked, na.rm = TRUE))), propensity = gap(weigh(d, own = weights(raked)), "y"),
  unweighted = figures(rake(svydesign(~1, weights = rep(10, n), data = d))))
population <- list(
  rows = figures(svydesign(~1, strata = ~s, fpc = ~people, weights = ~w, data = d)),
  clusters = figures(svydesign(~firm, strata = ~s, fpc = ~firms, data = d)))

# Each firm's multipliers in each replicate.
paired <- svydesign(~firm, strata = ~I((firm + 1) %/% 2), weights = ~w, data = d)
of_firms <- function(design, ...) unname(as.matrix(weights(as.svrepdesign(design, ...), "replication"))[!duplicated(d$firm), ])
halves <- of_firms(paired, "BRR")
kinds <- list(
  jk1 = list(of_firms(svydesign(~firm, weights = ~w, data = d), "JK1"), list(type = "jk1"), type = "JK1", scale = 23 / 24),
  brr = list(halves, list(type = "brr"), type = "BRR"),
  fay = list(1 + 0.7 * (halves - 1), list(type = "fay", rho = 0.3), type = "Fay", rho = 0.3),
  sdr = list(1 + (hadamard(23)[, 1:24] - hadamard(23)[c(2:24, 1), 1:24]) / sqrt(2), list(type = "sdr"), type = "successive-difference"),
  bootstrap = list(of_firms(paired, "subbootstrap", replicates = 40), list(type = "bootstrap"), type = "bootstrap"),
  scale = list(halves, list(scale = 0.2), type = "other", scale = 0.2, rscales = 1))
supplied <- lapply(kinds, function(kind) {
  design <- do.call(svrepdesign, c(list(data = d[c("y", "x", "z", "cost", "event")], weights = d$w, repweights = d$w * kind[[1]][d$firm, ], mse = TRUE), kind[-(1:2)]))
  c(figures(design), list(multipliers = kind[[1]], fields = kind[[2]], df = degf(design), domain = figures(subset(design, z > 0))))
})

# Staggered adoption. Unit 1 is always treated, and unit 2 is a cohort by itself.
p <- expand.grid(year = 2001:2012, unit = 1:30)
p$start <- c(2001, 2006, rep(c(2004, 2007, 2009, 3000), 7))[p$unit]
p$d <- as.numeric(p$year >= p$start)
p$x <- round(rnorm(360) + 0.5 * p$d, 2)
p$w <- round(runif(360, 0.5, 3), 1)
p$y <- round(rnorm(30)[p$unit] + sin(p$year) + 0.5 * p$x + p$d * (p$year - p$start + 1) + rnorm(360), 2)
p$kept <- pmax(rbinom(360, 1, 0.8), p$year == p$start)  # d alone tells a start only if its row is there
save(p, "adoption.csv")

impute <- function(formula, subset = NULL, weights = NULL) {
  rows <- if (is.null(subset)) p else p[eval(str2lang(subset), p), ]
  rows <- transform(rows, own = if (is.null(weights)) 1 else w, since = year - start)
  before <- rows[rows$d == 0, ]
  after <- rows[rows$d == 1 & rows$unit %in% before$unit & rows$year %in% before$year, ]
  terms <- c(setdiff(all.vars(str2lang(formula)), c("y", "d", "unit", "year")), "factor(unit)", "factor(year)")
  after$left <- after$y - predict(lm(reformulate(terms, "y"), before, weights = own), after)
  average <- function(r) weighted.mean(r$left, r$own)
  before$lead <- outer(before$since, -(1:5), "==") * 1
  leads <- coef(lm(reformulate(c(terms, "lead"), "y"), before, weights = own))[paste0("lead", 1:5)]
  since <- c(sapply(split(after, after$since), average), setNames(leads, -(1:5)))
  list(fields = Filter(length, list(formula = formula, subset = subset, weights = weights)),
       rows = as.list(c(average = average(after), setNames(since, paste0("since::", names(since))))),
       coefficient = coef(lm(reformulate(c("d", terms), "y"), rows, weights = own))[["d"]])
}
adoption <- list(
  plain = impute("y ~ d | unit + year"), covariates = impute("y ~ d + x | unit + year"),
  weights = impute("y ~ d + x | unit + year", weights = "w"), unbalanced = impute("y ~ d + x | unit + year", "kept == 1", "w"),
  no_never_treated = impute("y ~ d + x | unit + year", "start < 3000"))

jsonlite::write_json(list(propensity = propensity, chosen = chosen, calibrated = calibrated, population = population,
                          supplied = supplied, adoption = adoption), "weighting.json", auto_unbox = TRUE, digits = 11)
