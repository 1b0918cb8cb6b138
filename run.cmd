@echo off
rem Installs missing dependencies, then starts Polysweep on Windows. Double-click it, or drop a file on it.
rem
rem   run [FILE]            open the window
rem   run analyze [...]     the same analysis with no window
setlocal
set "root_directory=%~dp0"
set "venv_directory=%root_directory%.venv"
set "venv_python=%venv_directory%\Scripts\python.exe"
set "version_check=import sys; sys.exit(sys.version_info < (3, 15))"

if not exist "%venv_python%" goto create_venv
"%venv_python%" -I -c "%version_check%" >nul 2>nul
if not "%errorlevel%"=="0" goto create_venv
rem The stamp file is a copy of pyproject.toml: while the two are equal, pip is skipped and no network is needed.
"%venv_python%" -I -c "import filecmp, sys; sys.exit(not filecmp.cmp(*sys.argv[1:], shallow=False))" "%root_directory%pyproject.toml" "%venv_directory%\.installed-product" 2>nul
if not errorlevel 1 goto start_application
"%venv_python%" -I -m pip --version >nul 2>nul
if not errorlevel 1 goto install_packages

:create_venv
set "base_python=py -3"
%base_python% -I -c "%version_check%" >nul 2>nul
if errorlevel 1 set "base_python=python"
%base_python% -I -c "%version_check%" >nul 2>nul
if errorlevel 1 goto report_missing_python
%base_python% -I -m venv --clear "%venv_directory%"
if errorlevel 1 goto exit_with_error

:install_packages
echo Installing Python packages into .venv, only this once... 1>&2
"%venv_python%" -I -m pip install --quiet --editable "%root_directory%." 1>&2
if errorlevel 1 goto exit_with_error
copy /y "%root_directory%pyproject.toml" "%venv_directory%\.installed-product" >nul

:start_application
if "%~1"=="analyze" goto run_in_console
if "%~1"=="-h" goto run_in_console
if "%~1"=="--help" goto run_in_console
if "%~1"=="--version" goto run_in_console
start "" "%venv_directory%\Scripts\pythonw.exe" "%root_directory%main.py" %*
exit /b 0

:run_in_console
"%venv_python%" "%root_directory%main.py" %*
exit /b %errorlevel%

:report_missing_python
echo polysweep: Python 3.15 or newer is required, and none was found. 1>&2

:exit_with_error
rem After a double click, the console closes on exit, so pause to keep the error message visible.
if not "%~1"=="analyze" pause
exit /b 2
