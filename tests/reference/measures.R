# Writes measures.json: statistics, and analyses of several steps, on the simulated trial. Run from this folder.
suppressMessages(library(fixest))
setFixest_notes(FALSE)
read <- function(name) read.csv(paste0("../data/designs/", name, ".csv"))
d <- read("trial")
d$a <- 1 * (d$z > 0)
d$called <- 1 * (d$x > median(d$x))

cells <- table(d$event, d$called) / nrow(d)
chance <- sum(rowSums(cells) * colSums(cells))
cases <- d$count[d$event == 1]
groups <- split(d$y, d$a)
pooled <- sqrt(sum(sapply(groups, function(y) (length(y) - 1) * var(y))) / (nrow(d) - 2))
items <- d[c("x", "y", "count")]
statistics <- list(
  "auc(event, count)" = unname(wilcox.test(cases, d$count[d$event == 0], exact = FALSE)$statistic) /
    prod(table(d$event)),
  "average_precision(event, count)" = mean(sapply(cases, function(cut) mean(d$event[d$count >= cut]))),
  "precision(event, called)" = cells[2, 2] / sum(cells[, 2]),
  "recall(event, called)" = cells[2, 2] / sum(cells[2, ]),
  "f1(event, called)" = 2 * cells[2, 2] / (sum(cells[2, ]) + sum(cells[, 2])),
  "kappa(event, called)" = (sum(diag(cells)) - chance) / (1 - chance),
  "mean(cost, trim = 0.13)" = mean(d$cost, trim = 0.13),
  "IQR(cost)" = IQR(d$cost),
  "mad(cost)" = mad(d$cost),
  "cor(count, y, method = 'spearman')" = cor(d$count, d$y, method = "spearman"),
  "gini(cost)" = mean(abs(outer(d$cost, d$cost, "-"))) / 2 / mean(d$cost),
  "cohens_d(y[a == 1], y[a == 0])" = (mean(groups[["1"]]) - mean(groups[["0"]])) / pooled,
  "alpha(x, y, count)" = 3 / 2 * (1 - sum(sapply(items, var)) / var(rowSums(items))),
  "mean(pmin(cost, quantile(cost, 0.9)))" = mean(pmin(d$cost, quantile(d$cost, 0.9))),
  "mean(cost < 0.6 * median(cost))" = mean(d$cost < 0.6 * median(d$cost)),
  "mean(rank(count)[a == 1])" = mean(rank(d$count)[d$a == 1])
)

e <- fitted(glm(a ~ x, binomial, d))
outcome <- lm(y ~ a * x, d)
y1 <- predict(outcome, transform(d, a = 1))
y0 <- predict(outcome, transform(d, a = 0))
steps <- list(
  doubly_robust = with(d, mean(y1 - y0 + a * (y - y1) / e - (1 - a) * (y - y0) / (1 - e))),
  weighted = coef(lm(y ~ a, d, weights = a / e + (1 - a) / (1 - e)))[["a"]],
  control_function = coef(glm(count ~ y + residuals(lm(y ~ x, d)), poisson, d))[["y"]],
  oaxaca = mean((d$y - predict(lm(y ~ x, d, subset = a == 0), d))[d$a == 1]),
  imputed = mean((d$y - predict(feols(y ~ x | firm, d[d$a == 0, ], fixef.rm = "none"), d))[d$a == 1], na.rm = TRUE)
)

p <- read("poisson-absorbed-effect")
fit <- glm(y ~ tr + offset(log(pop)) + factor(f) + factor(t), poisson, p)
averages <- sapply(0:1, function(value) mean(predict(fit, transform(p, tr = value), type = "response")))

train <- d$z > -0.5
slope <- function(formula, family) {
  predictor <- predict(glm(formula, family, d[train, ]), d[!train, ])
  coef(glm(d[!train, all.vars(formula)[1]] ~ predictor, family))[[2]]
}
slopes <- list(
  linear = slope(y ~ x + cost, gaussian), logistic = slope(event ~ x + cost, binomial),
  poisson = slope(count ~ x + cost, poisson)
)

answers <- list(statistics = statistics, steps = steps, absorbed_averages = averages, slopes = slopes)
writeLines(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = 12), "measures.json")
