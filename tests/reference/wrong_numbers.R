# Writes wrong_numbers.json: jobs on which a plausible shortcut gives a wrong number. Run from this folder.
suppressMessages({library(fixest); library(sandwich)})
setFixest_notes(FALSE)
read <- function(name) read.csv(paste0("../data/designs/", name, ".csv"))

d <- read("effect-of-absorbed")
fit <- lm(y ~ factor(year) + factor(year):treated + factor(firm), d)
averages <- sapply(1:3, function(value) mean(suppressWarnings(predict(fit, transform(d, year = value)))))

d <- read("lift-negative-baseline")
means <- tapply(d$profit, d$arm, mean)

d <- read("iv-by-group")
first_stage <- sapply(split(d, d$g), function(group) {
  stage <- lm(d ~ z, group)
  coef(stage)[["z"]]^2 / vcovHC(stage)["z", "z"]
})

d <- na.omit(read("ratio-missing-numerator"))
rates <- tapply(d$rev, d$arm, sum) / tapply(d$visits, d$arm, sum)

d <- read("aggregated-cells")
cells <- glm(cbind(y, n - y) ~ arm + dev, binomial, d, control = list(epsilon = 1e-10))

d <- read("poisson-separated-regressor")
kept <- d[d$ban == 0, ]

d <- read("binary-mediator")
chances <- predict(glm(m ~ x, binomial, d), data.frame(x = 0:1), type = "response")

jsonlite::write_json(list(
  absorbed_effect = averages[-1] - averages[1],
  lift = (means[["B"]] - means[["A"]]) / abs(means[["A"]]),
  first_stage = unname(first_stage),
  complete_lift = rates[["B"]] / rates[["A"]] - 1,
  cells = list(estimates = unname(coef(cells)), errors = unname(sqrt(diag(vcov(cells)))),
               arm = unname(suppressMessages(confint(cells))["armB", ])),
  separated = list(absorbed = coef(fepois(y ~ x | f + t, kept, glm.tol = 1e-12, fixef.tol = 1e-10))[["x"]],
                   plain = unname(coef(glm(y ~ x, poisson, kept, control = list(epsilon = 1e-10))))),
  indirect = diff(unname(chances)) * coef(lm(y ~ x + m, d))[["m"]]
), "wrong_numbers.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
