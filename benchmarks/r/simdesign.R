# SimDesign's cost for each trivial replication. Few long conditions suit it best.
suppressMessages(library(SimDesign))
replications <- as.integer(commandArgs(TRUE)[1])
design <- createDesign(mu = 0:4)
Generate <- function(condition, fixed_objects) condition$mu + runif(1)
Analyse <- function(condition, dat, fixed_objects) c(x = dat)
Summarise <- function(condition, results, fixed_objects) c(x = mean(results$x))
setwd(tempdir())
seconds <- system.time(
  result <- runSimulation(design, replications, Generate, Analyse, Summarise,
                          seed = 1:5, verbose = FALSE, save = FALSE)
)
cat("\n", jsonlite::toJSON(list(
  seconds = (seconds[["user.self"]] + seconds[["sys.self"]]) / (5 * replications),
  mean = mean(result$x - result$mu)
), auto_unbox = TRUE, digits = NA), "\n", sep = "")
