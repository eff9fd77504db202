# Writes toolkit.json: car, leaps, anova, glm and sandwich on every tenth row of the example. Run from this folder.
suppressMessages({library(car); library(leaps); library(sandwich); library(MASS)})
d <- read.csv("../../bootfit/example/ames.csv")
d <- d[seq(1, nrow(d), 10), ]
rownames(d) <- NULL
exactly <- list(epsilon = 1e-13, maxit = 100)

influence <- function(fit) {
  top <- head(order(-cooks.distance(fit)), 10)
  unname(cbind(as.numeric(names(hatvalues(fit))[top]), hatvalues(fit)[top], cooks.distance(fit)[top]))
}
large <- lm(price ~ poly(area, 2) + rooms * central_air + factor(year_sold), d, weights = bedrooms + 1)
small <- lm(price ~ area + rooms, d, weights = bedrooms + 1)

search <- summary(regsubsets(price ~ area + lot_area + bedrooms + bathrooms + rooms + fireplaces + year_sold,
                             d, nbest = 35, nvmax = 7, really.big = TRUE))

logit <- glm(I(price > 2e5) ~ log(area) + bedrooms + factor(pmin(fireplaces, 1)) + offset(year_built / 100),
             binomial, d, weights = bedrooms + 1, control = exactly)
smaller <- update(logit, . ~ . - bedrooms - factor(pmin(fireplaces, 1)))
new <- predict(logit, data.frame(area = 1800, bedrooms = 3, fireplaces = 1, year_built = 1990), "response", se.fit = TRUE)

jsonlite::write_json(list(
  vif = as.list(suppressMessages(vif(large))[, 1]), influence = influence(large),
  anova = unlist(anova(small, large)[2, c("F", "Df", "Pr(>F)")], use.names = FALSE),
  subsets = lapply(seq_along(search$rss), function(i)
    list(terms = I(names(which(search$which[i, -1]))), adj_r_squared = search$adjr2[i], bic = search$bic[i])),
  glm = list(
    rows = unname(coef(summary(logit))), profile = unname(suppressMessages(confint(logit))),
    hc3 = unname(sqrt(diag(vcovHC(logit, "HC3")))),
    cr1 = unname(sqrt(diag(vcovCL(logit, d$neighborhood, type = "HC1")))),
    fit = list(statistic = logit$null.deviance - logit$deviance, deviance = logit$deviance, aic = AIC(logit),
               bic = BIC(logit), log_lik = c(logLik(logit))),
    vif = as.list(vif(logit)), influence = influence(logit), prediction = unname(c(new$fit, new$se.fit)),
    anova = unlist(anova(smaller, logit, test = "Chisq")[2, c("Deviance", "Df", "Pr(>Chi)")], use.names = FALSE))
), "toolkit.json", auto_unbox = TRUE, digits = 11)
