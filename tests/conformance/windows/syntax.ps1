# Prints what Windows PowerShell 5.1 could not parse, then every command with its parameters.
using namespace System.Management.Automation.Language
$newer = 'AndAnd', 'OrOr', 'QuestionMark', 'QuestionQuestion', 'QuestionQuestionEquals', 'QuestionDot', 'QuestionLBracket'
foreach ($file in $args) {
  $tokens = $errors = $null
  $tree = [Parser]::ParseFile($file, [ref]$tokens, [ref]$errors)
  $errors | ForEach-Object { "error $($_.ErrorId)" }
  $tokens | Where-Object { "$($_.Kind)" -in $newer } | ForEach-Object { "operator $($_.Text)" }
  foreach ($command in $tree.FindAll({ $args[0] -is [CommandAst] -and $args[0].GetCommandName() -match '^\w+-\w+$' }, $true)) {
    $parameters = $command.CommandElements | Where-Object { $_ -is [CommandParameterAst] }
    (@($command.GetCommandName()) + @($parameters | ForEach-Object ParameterName)) -join ' '
  }
}
