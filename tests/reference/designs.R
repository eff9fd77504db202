# Writes designs.json: survey's errors, lm on lags taken by time, and Rao's test. Run from this folder.
library(survey)
options(survey.lonely.psu = "adjust")
read <- function(name) read.csv(file.path("..", "data", "designs", name))

s <- read("survey.csv")
s$w <- 1 + s$uid %% 7
surveyed <- function(formula, family = gaussian(), ids = ~uid, strata = ~stratum, weights = ~1) {
  fit <- svyglm(formula, svydesign(ids = ids, strata = strata, weights = weights, data = s), family = family)
  list(estimates = unname(coef(fit)), errors = unname(SE(fit)), interval = unname(tail(confint(fit), 1)[1, ]))
}
surveys <- list(
  slope = surveyed(y ~ x), mean = surveyed(y ~ 1), weighted = surveyed(y ~ x, weights = ~w),
  rows = surveyed(y ~ x, ids = ~1), lonely = surveyed(y ~ x, strata = ~lonely),
  logistic = surveyed(I(y > median(y)) ~ x, quasibinomial(), weights = ~w)
)

domain <- subset(svydesign(~uid, strata = ~stratum, weights = ~w, data = s), x > 0.5)
surveys$domain <- unname(SE(svyglm(y ~ 1, domain)))
domain <- subset(svydesign(~1, strata = ~stratum, weights = ~w, data = s), x > 0.5)
surveys$domain_of_rows <- unname(SE(svyglm(y ~ 1, domain)))
set.seed(1)
rescaled <- as.svrepdesign(svydesign(~uid, strata = ~stratum, weights = ~1, data = s), "subbootstrap", replicates = 10000)
surveys$rao_wu <- unname(SE(svyglm(y ~ x, rescaled)))
surveys$rao_wu_domain <- unname(SE(svymean(~y, subset(rescaled, x > 0.5))))

slope <- function(fit) list(estimate = unname(coef(fit)[2]), rows = nobs(fit))
p <- read("panel-gaps.csv")
before <- function(years) p$x[match(paste(p$firm, p$year - years), paste(p$firm, p$year))]
previous <- function(x, series) ave(x, series, FUN = function(v) c(NA, head(v, -1)))
p <- p[order(p$firm, p$year), ]
v <- read("visits.csv")
v <- v[order(v$patient, v$day), ]
panels <- list(
  by_time = slope(lm(y ~ before(1), p)), two_years = slope(lm(y ~ before(2), p)),
  by_row = slope(lm(y ~ previous(x, firm), p)),
  visits = slope(lm(y ~ previous(x, patient) + factor(patient), v)),
  singletons = slope(lm(y ~ x + factor(id), read("singletons.csv")))
)

events <- function(formula) glm(formula, binomial, s, control = list(epsilon = 1e-14))
rao <- anova(events(I(y > median(y)) ~ x), events(I(y > median(y)) ~ x + factor(w)), test = "Rao")

jsonlite::write_json(
  list(surveys = surveys, panels = panels, rao = list(statistic = rao$Rao[2], p_value = rao$`Pr(>Chi)`[2])),
  "designs.json", digits = 11, auto_unbox = TRUE
)
