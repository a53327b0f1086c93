# Adaptive tests with catR on recorded answers. The argument is a JSON file that describes the job.
suppressMessages({library(catR); library(jsonlite)})
job <- fromJSON(commandArgs(TRUE)[1])
model <- if (job$model == "logistic") NULL else toupper(job$model)
bank <- job$bank
control <- NULL
if (!is.null(job$content)) {
  bank <- data.frame(bank, area = job$areas)
  control <- list(names = names(job$content), props = unlist(job$content))
}
scoring <- list(method = job$method, range = c(-3.5, 3.5), parInt = job$nodes)
one_test <- function(answers) {
  test <- randomCAT(
    itemBank = bank, model = model, responses = answers, cbControl = control,
    start = list(nrItems = job$first), final = scoring, stop = job$stop,
    test = c(scoring, itemSelect = job$criterion, randomesque = job$randomesque)
  )
  list(items = I(test$testItems - 1), scores = I(test$pattern), theta = test$thFinal)
}
set.seed(1)
if (job$warm_up) invisible(one_test(job$scores[1, ]))
seconds <- system.time(tests <- apply(job$scores, 1, one_test))[["user.self"]]
cat(toJSON(list(seconds = seconds / length(tests), tests = tests), auto_unbox = TRUE, digits = NA), "\n")
