# Usage: gdina.R FOLDER. Reads responses.csv, q.csv and task.json there; prints JSON.
folder <- commandArgs(trailingOnly = TRUE)[1]
task <- jsonlite::read_json(file.path(folder, "task.json"))
answers <- as.matrix(read.csv(file.path(folder, "responses.csv"))[-1])
q <- read.csv(file.path(folder, "q.csv"))
steps <- "step" %in% names(q)
q <- as.matrix(if (steps) cbind(match(q$item, unique(q$item)), q[-1]) else q[-1])

# The least CPU time of up to five runs, as many as fit in a second.
timed <- function(work) {
  times <- c()
  while (length(times) < 5 && sum(times) < 1) {
    times <- c(times, sum(system.time(value <- work())[1:2]))
  }
  list(seconds = min(times), value = value)
}

fit <- function(...) {
  GDINA::GDINA(answers, q, model = toupper(task$model), sequential = steps, verbose = 0,
               mono.constraint = isTRUE(task$monotone), ...)
}

if (task$work == "fit") {
  loadNamespace("GDINA")
  found <- timed(function() as.numeric(logLik(fit())))
} else if (task$work == "statistics") {
  fitted <- fit(control = list(conv.crit = 1e-7))
  found <- list(
    errors = timed(function() unlist(GDINA::extract(fitted, "catprob.se", SE.type = 3))),
    srmsr = timed(function() GDINA::modelfit(fitted)$SRMSR),
    pairs = timed(function() sort(GDINA::itemfit(fitted)$r$zstat)),
    accuracy = timed(function() with(GDINA::CA(fitted), c(tau, tau_k))),
    pvaf = timed(function() unname(as.matrix(GDINA::Qval(fitted)$sug.Q)))
  )
} else {
  loadNamespace("NPCD")
  found <- timed(function() NPCD::AlphaNP(answers, q, "AND", task$work)$alpha.est)
}
cat("\n", jsonlite::toJSON(found, auto_unbox = TRUE, digits = NA), "\n", sep = "")
